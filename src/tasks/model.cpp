#include "tasks/model.hpp"

#include <algorithm>

#include "base/value_info.hpp"
#include "exec/eager.hpp"
#include "ir/weight_cache.hpp"
#include "kernels/cpu/simd/target.hpp"
#include "parallel/compute_pool.hpp"
#include "schedule/replicas.hpp"
#include "tasks/batch_axis.hpp"
#include "tasks/model_inputs.hpp"

namespace muster::tasks {
namespace {

/// A smaller model's kernels are so short that a card would spend its time launching them.
constexpr std::uint64_t least_bytes_for_a_card = 16 << 20;

op::PlanOptions plan_options(const ModelOptions& options, bool decodes) {
    const int available = parallel::compute_pool().size();
    const int threads = options.threads.value_or(available);
    require(threads >= 1, "threads must be at least 1, not {}", threads);
    require(options.precision <= Precision::fast, "{} is not a precision", static_cast<int>(options.precision));
    return {std::min(threads, available), options.precision, decodes};
}

std::shared_ptr<ir::WeightCache> weight_cache(const std::filesystem::path& folder, const op::PlanOptions& options) {
    Key target;
    target << std::string_view(runtime::host_device().info().name) << cpu::simd_target_id() << options.precision;
    return std::make_shared<ir::WeightCache>(folder, target, options.threads);
}

std::vector<Shape> shapes_of(const std::vector<op::Type>& types) {
    std::vector<Shape> shapes;
    shapes.reserve(types.size());
    for (const op::Type& type : types) shapes.push_back(type.shape);
    return shapes;
}

/// `object` may be const.
template <class Object, class Visit>
void for_each_tensor(Object& object, const Visit& visit) {
    if (auto* tensor = std::get_if<StridedTensor>(&object)) visit(*tensor);
    if (auto* list = std::get_if<std::shared_ptr<ir::List>>(&object)) std::ranges::for_each((*list)->items, visit);
}

void move_to(runtime::Device& device, ir::Object& object) {
    for_each_tensor(object, [&](StridedTensor& tensor) {
        if (&tensor.device() != &device) tensor = exec::moved_to(tensor, device);
    });
}

/// Runs `body`, and blames its failure on the inputs' shapes where they contradict each other.
template <class Body>
auto explaining_failure(const std::vector<ValueInfo>& inputs, const std::vector<op::Type>& types, const Body& body) {
    try {
        return body();
    } catch (const Error& error) {
        if (error.code() == ErrorCode::invalid_argument) check_named_axes(inputs, shapes_of(types));
        throw;
    }
}

runtime::RunLimit::Terms with_inputs(runtime::RunLimit::Terms terms, const std::vector<op::Type>& types) {
    for (const op::Type& type : types) terms.data_bytes += type.bytes();
    return terms;
}

}  // namespace

LoadedModel::LoadedModel(onnx::Imported model, const ModelOptions& options, schedule::Calibrations& calibrations)
    : selection(runtime::registry().choose(options.devices)),
      header(std::move(model.header)),
      inputs(std::move(model.inputs)),
      overridable(std::move(model.overridable)),
      outputs(std::move(model.outputs)),
      score_kinds(std::move(model.score_kinds)),
      ports(inputs, outputs),
      has_only_tensors_(model.has_only_tensors),
      limit_(runtime::RunLimit::Terms::for_files_of(model.file_bytes)),
      options_(plan_options(options, !ports.caches.empty())),
      calibrations_(calibrations),
      function_(std::make_shared<const ir::Function>(std::move(model.function))),
      runner_(function_, selection.devices, selection.is_named, options_, calibrations) {
    for (size_t position = 0; position < function_->inputs.size(); ++position)
        positions_[input_at(position).name] = position;
    for (const onnx::PrunedInput& input : model.pruned) positions_[input.info.name];
    if (!ports.caches.empty() && ports.tokens) decoder_ = std::make_unique<Decoder>(function_, ports);
    if (!options.cache.empty())
        executable_on(runtime::host_device()).cache_weights_in(weight_cache(options.cache, options_));
}

std::optional<size_t> LoadedModel::find_input(std::string_view name) const {
    const auto found = positions_.find(std::string(name));
    if (found == positions_.end())
        fail(ErrorCode::invalid_argument, "the model has no input '{}'; it takes {}", name, list_inputs(inputs));
    return found->second;
}

const ValueInfo& LoadedModel::input_at(size_t position) const {
    return position < inputs.size() ? inputs[position] : overridable[position - inputs.size()];
}

size_t LoadedModel::find_output(std::string_view name) const {
    const auto found = std::ranges::find(outputs, name, &ValueInfo::name);
    require(found != outputs.end(), "the model has no output '{}'", name);
    return static_cast<size_t>(found - outputs.begin());
}

/// It ends with the last that is given or needed.
ir::Objects LoadedModel::arrange(Request& request, const std::vector<bool>& is_state) const {
    ir::Objects arranged(inputs.size());
    for (auto& [name, object] : request.inputs) {
        const std::optional<size_t> position = find_input(name);
        if (!position || object.index() == 0) continue;
        if (*position >= arranged.size()) arranged.resize(*position + 1);
        arranged[*position] = std::move(object);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (arranged[i].index() == 0 && !inputs[i].is_optional && (is_state.empty() || !is_state[i]))
            refuse_missing(inputs[i], inputs);
    }
    return arranged;
}

ir::Objects LoadedModel::bind_inputs(Request& request, const std::vector<bool>& is_state,
                                     std::vector<std::string>& notes) const {
    ir::Objects bound = arrange(request, is_state);
    bound.resize(function_->inputs.size());
    for (size_t i = 0; i < bound.size(); ++i) bound[i] = coerced_whole(input_at(i), std::move(bound[i]), notes);
    return bound;
}

std::vector<StridedTensor> LoadedModel::bind_outputs(const Request& request) const {
    std::vector<StridedTensor> destinations(request.out.empty() ? 0 : outputs.size());
    for (const auto& bound : request.out) {
        const std::string_view name = bound.first;
        const StridedTensor& destination = bound.second;
        exec::check_destination(destination, destination.dtype, destination.shape());
        for (const auto& input : request.inputs) {
            for_each_tensor(input.second, [&](const StridedTensor& tensor) {
                require(!destination.may_overlap(tensor), "out '{}' overlaps input '{}'", name, input.first);
            });
        }
        for (const auto& [other, tensor] : request.out)
            require(other == name || !destination.may_overlap(tensor), "out '{}' overlaps out '{}'", name, other);
        destinations[find_output(name)] = destination;
    }
    return destinations;
}

ir::Objects LoadedModel::call(exec::Executable& executable, ir::Objects& arguments, const exec::Bindings& bindings,
                              const CacheUse& use) const {
    const auto run = [&](exec::Executable& chosen, ir::Objects& given, const exec::Bindings& bound) {
        runtime::RunLimit::Terms terms = limit_;
        for (ir::Object& argument : given) {
            move_to(chosen.device(), argument);
            for_each_tensor(argument, [&](const StridedTensor& tensor) {
                terms.data_bytes += op::Type{tensor.dtype, tensor.shape()}.bytes();
            });
        }
        const runtime::RunLimit limit(terms);
        return chosen.call(given, bound);
    };
    if (decoder_ && decoder_->can_pad(arguments)) {
        if (auto results = decoder_->call(executable, arguments, bindings, use, run)) return std::move(*results);
    }
    return run(executable, arguments, bindings);
}

void LoadedModel::deliver(ir::Objects& results, std::span<const StridedTensor> destinations, bool to_host) const {
    const auto is_bound = [&](size_t i) { return i < destinations.size() && destinations[i].storage; };
    for (size_t i = 0; i < results.size(); ++i) {
        if (!is_bound(i)) continue;
        const auto* result = std::get_if<StridedTensor>(&results[i]);
        require(result != nullptr, "output '{}' is not a tensor, so out cannot take it", outputs[i].name);
        require(result->dtype == destinations[i].dtype && result->shape() == destinations[i].shape(),
                "out '{}' is {}{}, but the output is {}{}", outputs[i].name, destinations[i].dtype,
                destinations[i].shape(), result->dtype, result->shape());
    }
    for (size_t i = 0; i < results.size(); ++i) {
        if (is_bound(i)) {
            const auto& result = std::get<StridedTensor>(results[i]);
            if (result.storage != destinations[i].storage)
                exec::copy_into(destinations[i], exec::moved_to(result, destinations[i].device()));
            results[i] = destinations[i];
            // Its owner may read it on any stream, and will not ask.
            if (runtime::Device& device = destinations[i].device();
                !device.is_host() && destinations[i].storage->is_seen_by_others())
                exec::wait_unless_cancelled(*device.queue().record());
        } else if (to_host) {
            move_to(runtime::host_device(), results[i]);
        }
    }
}

/// Where the rows of fitted inputs lie. Throws if the model fixes their number, and cannot take these in parts.
std::optional<schedule::Rows> LoadedModel::rows_of(const std::vector<op::Type>& given,
                                                   const std::vector<op::Type>& fitted) {
    std::optional<schedule::Rows> rows;
    if (auto axis = find_batch_axis(inputs, shapes_of(fitted)))
        rows = {axis->rows, std::move(axis->is_batched), axis->fixed};
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (has_declared_rows(inputs[i], fitted[i])) continue;
        if (!rows || !rows->is_batched[i]) refuse_input(inputs[i], given[i]);
    }
    if (!rows || !rows->is_resized()) return rows;
    const std::string obstacle = runner_.obstacle(fitted, *rows);
    for (size_t i = 0; i < inputs.size() && !obstacle.empty(); ++i) {
        if (has_declared_rows(inputs[i], fitted[i])) continue;
        refuse_input(inputs[i], given[i], "; it cannot be run in parts: " + obstacle);
    }
    return rows;
}

ir::Objects LoadedModel::run_scheduled(const ir::Objects& given, const schedule::Delivery& delivery,
                                       RunReport& report) {
    std::vector<op::Type> types;
    std::vector<op::Type> fitted;
    std::vector<StridedTensor> tensors;
    for (size_t i = 0; i < inputs.size(); ++i) {
        const StridedTensor& tensor = tensor_for(inputs[i], given[i]);
        fitted.push_back(fit_input(inputs[i], types.emplace_back(tensor.dtype, tensor.shape()), report.notes));
        tensors.push_back(coerced(tensor, fitted.back()));
    }
    const runtime::RunLimit limit(with_inputs(limit_, fitted));
    const std::optional<schedule::Rows> rows = rows_of(types, fitted);
    if (runtime::Device* card = delivery.to_host || (rows && rows->is_resized()) ? nullptr : obvious_card(tensors)) {
        try {
            const schedule::Stopwatch clock;
            ir::Objects arguments(tensors.begin(), tensors.end());
            const exec::Bindings bindings{.destinations = delivery.destinations, .defers_faults = true};
            ir::Objects results =
                explaining_failure(inputs, fitted, [&] { return call(executable_on(*card), arguments, bindings, {}); });
            report.devices.push_back({card->info().key, schedule::row_count(tensors, rows), clock.seconds()});
            return results;
        } catch (const Error& error) {
            // The scheduler can cut the batch, and turn to another device.
            if (error.code() == ErrorCode::invalid_argument || error.code() == ErrorCode::cancelled) throw;
        }
    }
    tensors = explaining_failure(inputs, fitted, [&] { return runner_.run(tensors, rows, report, delivery); });
    return {std::move_iterator(tensors.begin()), std::move_iterator(tensors.end())};
}

runtime::Device* LoadedModel::obvious_card(std::span<const StridedTensor> tensors) const {
    if (selection.devices.size() == 1) return selection.devices[0]->is_host() ? nullptr : selection.devices[0];
    runtime::Device* card = nullptr;
    for (const StridedTensor& tensor : tensors) {
        if (tensor.device().is_host()) continue;
        if (card != nullptr && card != &tensor.device()) return nullptr;
        card = &tensor.device();
    }
    return !selection.is_named && std::ranges::count(selection.devices, card) > 0 ? card : nullptr;
}

bool LoadedModel::is_decoding(const ir::Objects& given) const {
    if (!decoder_ || !decoder_->can_pad(given)) return false;
    const int64_t rows = std::get<StridedTensor>(given[*ports.tokens]).shape()[0];
    const auto& declared = inputs[*ports.tokens].shape;
    const bool is_whole = !declared || declared->empty() || declared->front().size.value_or(rows) == rows;
    return is_whole && (rows == 1 || !selection.is_named || selection.devices.size() == 1);
}

ir::Objects LoadedModel::run(Request request, RunReport& report) {
    const std::vector<StridedTensor> destinations = bind_outputs(request);
    ir::Objects given = arrange(request, {});
    ir::Objects results;
    const bool is_plain = has_only_tensors_ && given.size() == inputs.size();
    if (is_plain && !is_decoding(given)) {
        const auto is_on_a_card = [](const StridedTensor& tensor) {
            return tensor.storage && !tensor.device().is_host();
        };
        results = run_scheduled(
            given, {destinations, request.to_host && std::ranges::none_of(destinations, is_on_a_card)}, report);
    } else {
        // The scheduler knows only batches of tensors, and proves things of the model with its initializers.
        const schedule::Stopwatch clock;
        for (size_t i = 0; i < given.size(); ++i)
            given[i] = coerced_whole(input_at(i), std::move(given[i]), report.notes);
        runtime::Device& device = preferred_device();
        results = call(executable_on(device), given, {.destinations = destinations, .defers_faults = !request.to_host},
                       {.notes = &report.notes});
        const int64_t rows = is_plain ? std::get<StridedTensor>(given[*ports.tokens]).shape()[0] : 1;
        report.devices.push_back({device.info().key, rows, clock.seconds()});
        if (selection.devices.size() > 1 && !is_plain)
            report.notes.emplace_back(
                "the batch ran whole on one device: it has sequences, optionals or replaced initializers");
    }
    for (const auto& used : report.devices) {
        runtime::Device& device =
            **std::ranges::find(selection.devices, used.key, [](auto* each) { return each->info().key; });
        if (device.is_host()) continue;
        std::ranges::move(device.kernels().faults(), std::back_inserter(report.notes));
        if (request.to_host || report.devices.size() > 1) continue;
        // One device may have taken the batch in parts, which are joined on the host.
        for (ir::Object& result : results) move_to(device, result);
    }
    deliver(results, destinations, request.to_host);
    report.notes.insert(report.notes.end(), selection.notes.begin(), selection.notes.end());
    report.remarks.insert(report.remarks.end(), selection.remarks.begin(), selection.remarks.end());
    return results;
}

void LoadedModel::warm(const std::map<std::string, Shape>& shapes) {
    for (const auto& [name, shape] : shapes) find_input(name);
    if (std::ranges::any_of(inputs, [](const ValueInfo& input) { return input.is_sequence || input.is_optional; }))
        return;

    std::vector<op::Type> given;
    std::vector<op::Type> fitted;
    std::vector<std::string> notes;
    for (const ValueInfo& declared : inputs) {
        const std::optional<Shape> shape =
            shapes.contains(declared.name) ? shapes.at(declared.name) : fixed_shape(declared);
        if (!shape) refuse_missing(declared, inputs);
        given.push_back({declared.dtype.value(), *shape});
        fitted.push_back(fit_input(declared, given.back(), notes));
        fitted.back().shape.numel();  // throws for a shape that no tensor can have
    }
    const runtime::RunLimit limit(with_inputs(limit_, fitted));
    const std::optional<schedule::Rows> rows = rows_of(given, fitted);
    explaining_failure(inputs, fitted, [&] { runner_.warm(fitted, rows); });
}

BatchSplit LoadedModel::check_split(const std::map<std::string, Shape>& shapes, int64_t rows_at_a_time) const {
    const runtime::RunLimit limit(limit_);
    return judge_split(*function_, inputs, shapes, rows_at_a_time);
}

runtime::Device& LoadedModel::preferred_device() {
    if (selection.is_named || selection.devices.size() == 1 || limit_.data_bytes < least_bytes_for_a_card)
        return *selection.devices.front();
    std::vector<schedule::Rated> rated = schedule::rate_devices(calibrations_, selection.devices);
    schedule::rank(rated, DType::f32);
    return *rated.at(0).device;
}

exec::Executable& LoadedModel::executable_on(runtime::Device& device) {
    const auto found = std::ranges::find(selection.devices, &device);
    if (found != selection.devices.end())
        return runner_.executable(static_cast<size_t>(found - selection.devices.begin()));
    const std::scoped_lock lock(mutex_);
    return others_.try_emplace(&device, function_, device, options_).first->second;
}

}  // namespace muster::tasks

#include "tasks/decoder.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "base/error.hpp"
#include "base/key.hpp"
#include "base/log.hpp"
#include "exec/eager.hpp"
#include "onnx/padded/padded.hpp"
#include "runtime/registry.hpp"

namespace muster::tasks {
namespace {

/// Room costs memory but no time, and a plan costs about as much as five tokens.
constexpr int64_t least_capacity = 256;

const StridedTensor* tensor_at(const ir::Objects& objects, size_t position) {
    return position < objects.size() ? std::get_if<StridedTensor>(&objects[position]) : nullptr;
}

StridedTensor first_of(StridedTensor buffer, int axis, int64_t count) {
    buffer.layout = buffer.layout.sliced(axis, 0, count);
    return buffer;
}

/// All of the dense buffer that the tensor is the start of along an axis, if it is such a view.
std::optional<StridedTensor> buffer_of(const StridedTensor& view, int axis) {
    Shape shape = view.shape();
    shape[axis] = 1;
    shape[axis] = static_cast<int64_t>(view.storage->bytes().value_or(0) / op::Type{view.dtype, shape}.bytes());
    const StridedTensor buffer{view.storage, view.dtype, Layout::contiguous(shape)};
    const bool fits =
        shape[axis] >= view.shape()[axis] && first_of(buffer, axis, view.shape()[axis]).layout == view.layout;
    return fits ? std::optional(buffer) : std::nullopt;
}

/// A longer copy, whose tail is uninitialised unless it `clears` it.
StridedTensor with_room(const StridedTensor& tensor, runtime::Device& device, int axis, int64_t capacity, bool clears,
                        runtime::Lifetime lifetime) {
    Shape shape = tensor.shape();
    const int64_t length = std::exchange(shape[axis], capacity);
    StridedTensor buffer = StridedTensor::empty(device, tensor.dtype, shape, lifetime);
    exec::copy_into(first_of(buffer, axis, length), exec::moved_to(tensor, device));
    if (clears)
        exec::fill_with_zeros({buffer.storage, buffer.dtype, buffer.layout.sliced(axis, length, capacity - length)});
    return buffer;
}

/// Powers of two, so that many callers share few plans. A buffer that the caller may go on with is kept while it lasts.
int64_t capacity_for(const StridedTensor& cache, int axis, int64_t fresh, const CacheUse& use) {
    const int64_t needed = std::max<int64_t>(cache.shape()[axis], 2) + fresh;
    const int64_t wanted = std::max(needed, std::min(use.expected_length, use.longest));
    const std::optional<StridedTensor> buffer = use.may_extend ? buffer_of(cache, axis) : std::nullopt;
    if (buffer && buffer->shape()[axis] >= wanted) return buffer->shape()[axis];
    const auto doubled = std::bit_ceil(static_cast<std::uint64_t>(std::max(wanted, least_capacity)));
    return std::max(std::min(static_cast<int64_t>(doubled), use.longest), needed);
}

std::shared_ptr<const std::string> note_of(const std::string& reason) {
    return std::make_shared<const std::string>("the decoder is planned anew for each length, which is slow: " + reason);
}

onnx::Growth growth_of(const DecoderPorts& ports) {
    onnx::Growth growth{{}, ports.tokens.value(), ports.mask, ports.has_past};
    for (const DecoderPorts::Cache& cache : ports.caches)
        growth.caches.push_back({cache.input, cache.output, cache.axis});
    return growth;
}

}  // namespace

Decoder::Decoder(std::shared_ptr<const ir::Function> function, const DecoderPorts& ports)
    : ports_(ports),
      padded_(std::make_shared<const ir::Function>(onnx::padded_function(std::move(function), growth_of(ports)))) {}

bool Decoder::can_pad(const ir::Objects& arguments) const {
    const auto size_at = [&](size_t input, int axis) {
        const StridedTensor* tensor = tensor_at(arguments, input);
        const bool has_axis = tensor != nullptr && tensor->shape().rank() > std::max(axis, 0);
        return has_axis && tensor->shape().numel() > 0 ? tensor->shape()[axis] : 0;
    };
    const int64_t fresh = size_at(*ports_.tokens, 1);
    const int64_t past = size_at(ports_.caches[0].input, ports_.caches[0].axis);
    const auto is_alike = [&](const DecoderPorts::Cache& cache) { return size_at(cache.input, cache.axis) == past; };
    const auto is_list = [](const ir::Object& object) {
        return std::holds_alternative<std::shared_ptr<ir::List>>(object);
    };
    if (fresh == 0 || past == 0 || !std::ranges::all_of(ports_.caches, is_alike) ||
        std::ranges::any_of(arguments, is_list))
        return false;
    if (ports_.mask && size_at(*ports_.mask, -1) != past + fresh) return false;
    const StridedTensor* flag = ports_.has_past ? tensor_at(arguments, *ports_.has_past) : nullptr;
    return !ports_.has_past || (flag != nullptr && flag->dtype == DType::boolean && flag->shape().numel() == 1 &&
                                exec::read_integer(*flag) != 0);
}

exec::Executable& Decoder::padded_beside(const exec::Executable& exact) {
    const std::scoped_lock lock(mutex_);
    return executables_.try_emplace(&exact, padded_, exact).first->second;
}

ir::Objects Decoder::pad(runtime::Device& device, ir::Objects& arguments, int64_t length, int64_t capacity,
                         const CacheUse& use) const {
    using runtime::Lifetime;
    // A shorter row of a batch may leave positions unwritten that the caller then sees.
    const bool clears = tensor_at(arguments, *ports_.tokens)->shape()[0] > 1;
    ir::Objects padded = arguments;
    for (const DecoderPorts::Cache& cache : ports_.caches) {
        auto& past = std::get<StridedTensor>(arguments[cache.input]);
        std::optional<StridedTensor> buffer = use.may_extend ? buffer_of(past, cache.axis) : std::nullopt;
        if (!buffer || buffer->shape()[cache.axis] != capacity) {
            buffer = with_room(past, device, cache.axis, capacity, clears,
                               use.keeps_room ? Lifetime::lasting : Lifetime::transient);
            // The old one can go before the next is made.
            if (use.keeps_room) past = first_of(*buffer, cache.axis, past.shape()[cache.axis]);
        }
        padded[cache.input] = std::move(*buffer);
    }
    if (ports_.mask) {
        const StridedTensor& mask = *tensor_at(arguments, *ports_.mask);
        padded[*ports_.mask] =
            with_room(mask, mask.device(), mask.shape().rank() - 1, capacity, true, Lifetime::transient);
    }
    padded.resize(padded_->inputs.size());
    padded.back() = StridedTensor::from_host(device, DType::i64, {}, std::as_bytes(std::span(&length, 1)));
    return padded;
}

std::string Decoder::shapes_of(const ir::Objects& arguments, int64_t capacity) const {
    std::vector<Shape> shapes(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
        if (const StridedTensor* tensor = tensor_at(arguments, i)) shapes[i] = tensor->shape();
    }
    for (const DecoderPorts::Cache& cache : ports_.caches) shapes[cache.input][cache.axis] = capacity;
    if (ports_.mask) shapes[*ports_.mask][-1] = capacity;
    Key key;
    for (const Shape& shape : shapes) key << shape;
    return std::string(key.bytes());
}

std::optional<ir::Objects> Decoder::call(exec::Executable& exact, ir::Objects& arguments,
                                         const exec::Bindings& bindings, const CacheUse& use, Run run) {
    const DecoderPorts::Cache& first = ports_.caches[0];
    const int64_t fresh = tensor_at(arguments, *ports_.tokens)->shape()[1];
    const int64_t length = tensor_at(arguments, first.input)->shape()[first.axis] + fresh;
    const int64_t capacity = capacity_for(*tensor_at(arguments, first.input), first.axis, fresh, use);
    const std::string shapes = shapes_of(arguments, capacity);

    std::shared_ptr<const std::string> note = refusals_.find(shapes);
    if (!note) try {
            ir::Objects padded = pad(exact.device(), arguments, length, capacity, use);
            std::unordered_set<const Storage*> buffers;
            for (const DecoderPorts::Cache& cache : ports_.caches)
                buffers.insert(tensor_at(padded, cache.input)->storage.get());
            const auto is_buffer = [&](const StridedTensor& tensor) { return buffers.contains(tensor.storage.get()); };
            const auto may_share = [&](size_t output, const StridedTensor& tensor) {
                return is_buffer(tensor) || (bindings.may_share && bindings.may_share(output, tensor));
            };
            ir::Objects results =
                run(padded_beside(exact), padded, {{}, bindings.arena, may_share, is_buffer, bindings.plans_made});
            for (const DecoderPorts::Cache& cache : ports_.caches) {
                const StridedTensor present = first_of(*tensor_at(results, cache.output), cache.axis, length);
                results[cache.output] = use.keeps_room ? present : exec::copy_of(present);
            }
            return results;
        } catch (const onnx::Unpaddable& refusal) {
            note = note_of(refusal.reason);
            refusals_.insert(shapes, note, shapes.size() + note->size());
            log(LogLevel::info, *note);
        } catch (const Error& error) {
            // Bad input is best described in the caller's own shapes, and those may also fit where the padded ones do
            // not.
            if (error.code() != ErrorCode::invalid_argument && error.code() != ErrorCode::out_of_memory) throw;
            note = note_of(error.what());
        }
    if (use.notes != nullptr && std::ranges::count(*use.notes, *note) == 0) use.notes->push_back(*note);
    return std::nullopt;
}

}  // namespace muster::tasks

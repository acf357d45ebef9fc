#include "tasks/files/batch_sizes.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/error.hpp"
#include "base/value_info.hpp"

namespace muster::tasks {
namespace {

using Shapes = std::map<std::string, Shape>;

Shapes shapes_of(const Feeds& feeds) {
    Shapes shapes;
    for (const auto& [name, array] : feeds.arrays) shapes[name] = array.shape;
    for (const auto& [name, tensor] : feeds.tensors) shapes[name] = tensor.shape();
    return shapes;
}

/// The host does best on batches that its caches hold. An accelerator needs more rows to fill it, and several devices
/// need enough to share them out by speed.
int64_t batch_multiplier(const Model& model) {
    const std::vector<std::string> devices = model.devices();
    return devices == std::vector<std::string>{"cpu"} ? 1 : 4 * std::ssize(devices);
}

/// About as much work as eight images. Wide integers are taken for token ids, each of which becomes a vector.
int64_t default_rows(const Feeds& feeds, const std::vector<std::string>& batched) {
    std::uint64_t row_bytes = 1;
    for (const std::string& name : batched) {
        const formats::StoredArray& array = feeds.arrays.at(name);
        const bool has_tokens = array.dtype == DType::i64 || array.dtype == DType::i32;
        row_bytes += static_cast<std::uint64_t>(array.shape.numel() / array.shape[0]) *
                     (has_tokens ? 512 : size_of(array.dtype));
    }
    return static_cast<int64_t>(std::bit_floor(std::clamp<std::uint64_t>((5 << 20) / row_bytes, 1, 4096)));
}

/// Whether the array's first axis is one that the model lets hold `batch_size` rows.
bool can_be_cut(const ValueInfo& input, const Shape& shape, int batch_size) {
    if (shape.empty()) return false;
    if (!input.shape) return true;
    if (input.shape->size() != shape.size()) return false;
    const std::optional<int64_t> fixed = input.shape->front().size;
    return !fixed || (*fixed == batch_size && shape[0] > batch_size && shape[0] % batch_size == 0);
}

/// Cuts whatever can be, on the user's word.
TensorCut cut_as_asked(const Model& model, const Feeds& feeds, const FileOptions& options) {
    const int batch_size = options.batch_size.value();
    TensorCut cut{.batch_size = batch_size};
    for (const ValueInfo& input : model.inputs()) {
        const auto array = feeds.arrays.find(input.name);
        if (array == feeds.arrays.end() || !can_be_cut(input, array->second.shape, batch_size)) continue;
        const int64_t rows = array->second.shape[0];
        if (!cut.inputs.empty() && rows != cut.rows) {
            fail(ErrorCode::invalid_argument, "{} needs inputs of equally many rows, but '{}' has {} and '{}' has {}",
                 spelled(options, "batch_size"), cut.inputs.front(), cut.rows, input.name, rows);
        }
        cut.rows = rows;
        cut.inputs.push_back(input.name);
    }
    return cut.rows > batch_size ? cut : TensorCut{};
}

std::string_view first_axis_name(const ValueInfo& input) {
    return input.shape && !input.shape->empty() ? std::string_view(input.shape->front().name) : "";
}

}  // namespace

TensorCut cut_tensors(const Model& model, const Feeds& feeds, const FileOptions& options,
                      std::vector<std::string>& notes) {
    if (feeds.overrides) return {};
    const std::optional<int> asked = options.batch_size;
    // Only arrays with several rows are worth a proof.
    const Shapes shapes = shapes_of(feeds);
    std::vector<std::string> candidates;
    int64_t rows = 1;
    for (const auto& [name, array] : feeds.arrays) {
        if (array.shape.empty() || array.shape[0] <= 1) continue;
        candidates.push_back(name);
        rows = std::max(rows, array.shape[0]);
    }
    const auto size_for = [&](const std::vector<std::string>& batched) {
        return asked ? *asked : default_rows(feeds, batched) * batch_multiplier(model);
    };
    int64_t size = size_for(candidates);
    if (rows <= size && !asked) return {};

    BatchSplit split = model.check_split(shapes, size);
    if (split.inputs.empty() || !feeds.arrays.contains(split.inputs.front())) return {};
    rows = shapes.at(split.inputs.front())[0];
    if (split.fixed_rows) {
        size = round_up(size_for(split.inputs), *split.fixed_rows);
    } else if (size != size_for(split.inputs)) {
        size = size_for(split.inputs);
        split = model.check_split(shapes, size);
    }
    // A model that squeezes its results gives another shape for a last batch of one row.
    for (int64_t smaller = size; !split.obstacle.empty() && !split.fixed_rows && smaller >= 2; --smaller) {
        if (rows % smaller == 1) continue;
        if (smaller < size && model.check_split(shapes, smaller).obstacle.empty()) return {split.inputs, rows, smaller};
        break;
    }
    if (split.obstacle.empty()) return rows > size ? TensorCut{split.inputs, rows, size} : TensorCut{};

    // Running whole is no choice where the size is fixed, and rows that run alone have nothing to be mixed with.
    if (asked && (split.fixed_rows || split.is_undecided || *asked == 1)) {
        TensorCut cut = cut_as_asked(model, feeds, options);
        if (!cut.inputs.empty()) {
            notes.push_back(
                fmt::format("ran in batches of {}, on which the results may depend: {}", *asked, split.obstacle));
        }
        return cut;
    }
    if (rows <= size) return {};
    const std::string remedy =
        split.is_undecided ? fmt::format("; if they are independent, {} cuts them", spelled(options, "batch_size"))
                           : "";
    notes.push_back(fmt::format("ran all {} rows at once: {}{}", rows, split.obstacle, remedy));
    return {.why_whole = notes.back()};
}

bool has_rows_of_features(const Model& model, const Feeds& feeds) {
    const Shapes shapes = shapes_of(feeds);
    const BatchSplit split = model.check_split(shapes, max_elements);
    return split.obstacle.empty() &&
           std::ranges::any_of(split.inputs, [&](const std::string& name) { return shapes.at(name).rank() > 1; });
}

ImageBatching::ImageBatching(Model model, const Feeds& feeds, const Tensor& image, std::optional<int64_t> fixed,
                             std::optional<int> asked, std::vector<std::string>& notes)
    : model_(std::move(model)), feeds_(feeds), image_shape_(image.shape()), fixed_(fixed) {
    if (fixed && asked && *fixed != *asked)
        notes.push_back(fmt::format("the model fixes the batch size at {}", *fixed));
    const int64_t count = std::ssize(feeds.images);
    if (count == 1 || image_shape_[0] != 1) return;

    // Eight images share the cost of streaming the weights. Large ones go fewer at a time, because a network's
    // intermediate values take many times their size.
    const auto few = static_cast<int64_t>(std::clamp<size_t>((size_t{32} << 20U) / image.nbytes(), 1, 8));
    size_ = fixed && asked ? *fixed : round_up(asked ? *asked : few * batch_multiplier(model_), fixed.value_or(1));

    // As many texts as images may be chance. The proof tells, or else the names of the axes do.
    for (const auto& [name, array] : feeds.arrays) {
        if (!array.shape.empty() && array.shape[0] == count) paired_.push_back(name);
    }
    if (paired_.empty()) return;
    const BatchSplit split = check(count);
    const std::string_view batch_axis = first_axis_name(feeds.image_input.value());
    std::erase_if(paired_, [&](const std::string& name) {
        if (split.obstacle.empty()) return std::ranges::count(split.inputs, name) == 0;
        return batch_axis.empty() || first_axis_name(*find_input(model_.inputs(), name)) != batch_axis;
    });
}

bool ImageBatching::may_share(int64_t count, std::vector<std::string>& notes) {
    if (count == 1 || feeds_.overrides) return count == 1;
    if (const auto known = verdicts_.find(count); known != verdicts_.end()) return known->second;
    const BatchSplit split = check(count);
    if (!split.obstacle.empty() && fixed_ != 1) notes.push_back("ran each image alone: " + split.obstacle);
    // The proof must be about the images, and about no array that happens to have as many rows.
    const bool is_about_images = std::ranges::count(split.inputs, feeds_.image_input.value().name) > 0 &&
                                 split.inputs.size() == 1 + paired_.size();
    return verdicts_[count] = split.obstacle.empty() && is_about_images;
}

BatchSplit ImageBatching::check(int64_t count) const {
    Shapes shapes = shapes_of(feeds_);
    const std::string& images = feeds_.image_input.value().name;
    shapes[images] = image_shape_;
    shapes[images][0] = count;
    for (const std::string& name : paired_) shapes[name][0] = count;
    return model_.check_split(shapes, 1);
}

}  // namespace muster::tasks

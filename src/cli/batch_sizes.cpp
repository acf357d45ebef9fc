#include "cli/batch_sizes.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/error.hpp"

namespace muster::cli {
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
int64_t appetite(const Model& model) {
    const std::vector<std::string> devices = model.devices();
    return devices == std::vector<std::string>{"cpu"} ? 1 : 4 * std::ssize(devices);
}

/// About as much work as eight pictures. Wide integers are taken for token ids, each of which becomes a vector.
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
TensorCut cut_as_asked(const Model& model, const Feeds& feeds, int batch_size) {
    TensorCut cut{.batch_size = batch_size};
    for (const ValueInfo& input : model.inputs()) {
        const auto array = feeds.arrays.find(input.name);
        if (array == feeds.arrays.end() || !can_be_cut(input, array->second.shape, batch_size)) continue;
        const int64_t rows = array->second.shape[0];
        if (!cut.inputs.empty() && rows != cut.rows) {
            fail(ErrorCode::invalid_argument,
                 "--batch-size needs inputs of equally many rows, but '{}' has {} and '{}' has {}", cut.inputs.front(),
                 cut.rows, input.name, rows);
        }
        cut.rows = rows;
        cut.inputs.push_back(input.name);
    }
    return cut.rows > batch_size ? cut : TensorCut{};
}

std::string warning_of(const BatchSplit& split, int64_t batch_size) {
    return fmt::format("ran in batches of {}, on which the results may depend: {}", batch_size, split.obstacle);
}

}  // namespace

TensorCut cut_tensors(const Model& model, const Feeds& feeds, std::optional<int> asked,
                      std::vector<std::string>& notes) {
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
        return asked ? *asked : default_rows(feeds, batched) * appetite(model);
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
        TensorCut cut = cut_as_asked(model, feeds, *asked);
        if (!cut.inputs.empty()) notes.push_back(warning_of(split, *asked));
        return cut;
    }
    if (rows <= size) return {};
    const char* remedy = split.is_undecided ? "; if they are independent, --batch-size cuts them" : "";
    notes.push_back(fmt::format("ran all {} rows at once: {}{}", rows, split.obstacle, remedy));
    return {.why_whole = notes.back()};
}

PictureBatch batch_pictures(const Model& model, const Feeds& feeds, const Tensor& picture, std::optional<int64_t> fixed,
                            std::optional<int> asked, std::vector<std::string>& notes) {
    // Eight pictures share the cost of streaming the weights. Large ones go fewer at a time, because a network's
    // intermediate values take many times their size.
    const auto few = static_cast<int64_t>(std::clamp<size_t>((size_t{32} << 20U) / picture.nbytes(), 1, 8));
    const int64_t size = asked ? *asked : few * appetite(model);
    const int64_t count = std::ssize(feeds.pictures);
    if (fixed && asked && *fixed != *asked)
        notes.push_back(fmt::format("the model fixes the batch size at {}", *fixed));
    if (count <= fixed.value_or(size) || picture.shape()[0] != 1) return {fixed.value_or(size), fixed.has_value()};

    const std::string& name = feeds.picture_input.value().name;
    Shapes shapes = shapes_of(feeds);
    shapes[name] = picture.shape();
    shapes[name][0] = count;
    const BatchSplit split = model.check_split(shapes, size);
    if (split.obstacle.empty() && split.inputs == std::vector{name})
        return {fixed && asked ? *fixed : round_up(size, fixed.value_or(1))};

    const int64_t usual = fixed.value_or(asked.value_or(few));
    if (usual > 1 && !split.obstacle.empty()) notes.push_back(warning_of(split, usual));
    return {usual, fixed.has_value()};
}

}  // namespace muster::cli

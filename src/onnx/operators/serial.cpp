// Operators on tensors that run on the host, because each of their steps depends on those before it.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cancellation.hpp"
#include "exec/eager.hpp"
#include "onnx/operators/common.hpp"
#include "onnx/weights.hpp"
#include "ops/primitives/reductions.hpp"
#include "runtime/registry.hpp"
#include "runtime/run_limit.hpp"

namespace muster::onnx {
namespace serial_topic {
namespace {

template <class T>
StridedTensor on_device(const HostCall& call, const std::vector<T>& elements, const Shape& shape) {
    return StridedTensor::from_host(call.device, dtype_of<T>(), shape, std::as_bytes(std::span(elements)));
}

struct Box {
    /// From two opposite corners, or from the centre and the size.
    Box(const float* numbers, bool is_centred) {
        for (size_t axis = 0; axis < 2; ++axis) {
            const float first = numbers[axis];
            const float second = numbers[axis + 2];
            low[axis] = is_centred ? first - second / 2 : std::min(first, second);
            high[axis] = is_centred ? first + second / 2 : std::max(first, second);
        }
        area = (high[0] - low[0]) * (high[1] - low[1]);
    }

    /// Whether the intersection over the union is above the threshold.
    bool overlaps(const Box& other, float threshold) const {
        const float height = std::min(high[0], other.high[0]) - std::max(low[0], other.low[0]);
        const float width = std::min(high[1], other.high[1]) - std::max(low[1], other.low[1]);
        return std::min(height, width) > 0 && height * width / (area + other.area - height * width) > threshold;
    }

    std::array<float, 2> low;
    std::array<float, 2> high;
    float area;
};

/// The boxes that have been selected, in order along one axis, so that a new one meets only those near it. Detectors
/// move each class to a place of its own, and then give tens of thousands of boxes at once.
class KeptBoxes {
public:
    /// False if it overlaps one of them.
    bool add(const Box& box, float threshold) {
        if (!(box.low[0] < box.high[0]) || !std::isfinite(box.area))
            return true;  // it overlaps nothing, and has no order
        const auto from = [&](double start) {
            return std::ranges::partition_point(boxes_, [&](const Box& each) { return each.low[0] < start; });
        };
        const auto overlaps = [&](const Box& other) { return box.overlaps(other, threshold); };
        if (std::any_of(from(box.low[0] - longest_), from(box.high[0]), overlaps)) return false;
        longest_ = std::max(longest_, static_cast<double>(box.high[0]) - box.low[0]);
        boxes_.insert(from(box.low[0]), box);
        return true;
    }

private:
    std::vector<Box> boxes_;
    double longest_ = 0;
};

template <class T>
std::optional<T> optional_number(const HostCall& call, size_t input) {
    if (!call.has(input) || call.tensor(input).shape().numel() == 0) return std::nullopt;
    require(call.tensor(input).shape().numel() == 1, "input number {} must be a single value", input + 1);
    return call.elements<T>(input).front();
}

ir::Object suppress_non_maxima(const HostCall& call) {
    const Shape& shape = call.tensor(1).shape();
    require(shape.rank() == 3 && call.tensor(0).shape() == Shape{shape[0], shape[2], 4},
            "boxes of shape {} do not suit scores of shape {}", call.tensor(0).shape(), shape);
    const int64_t most = optional_number<int64_t>(call, 2).value_or(0);
    const float overlap = optional_number<float>(call, 3).value_or(0);
    const std::optional<float> least = optional_number<float>(call, 4);
    require(overlap >= 0 && overlap <= 1, "iou_threshold must be from 0 to 1, not {}", overlap);
    const std::vector<float> corners = call.elements<float>(0);
    const std::vector<float> scores = call.elements<float>(1);
    const bool is_centred = call.attributes.flag("center_point_box");

    Ints selected;
    for (int64_t list = 0; !scores.empty() && list < shape[0] * shape[1]; ++list) {
        const int64_t image = list / shape[1];
        const float* score = scores.data() + list * shape[2];
        Ints candidates;
        for (int64_t i = 0; i < shape[2]; ++i) {
            if (least ? score[i] > *least : !std::isnan(score[i])) candidates.push_back(i);
        }
        std::ranges::stable_sort(candidates, std::greater(), [&](int64_t i) { return score[i]; });
        KeptBoxes kept;
        int64_t count = 0;
        for (const int64_t candidate : candidates) {
            if (count >= most) break;
            check_cancelled();
            if (!kept.add(Box(corners.data() + (image * shape[2] + candidate) * 4, is_centred), overlap)) continue;
            ++count;
            selected.insert(selected.end(), {image, list % shape[1], candidate});
        }
    }
    return on_device(call, selected, {std::ssize(selected) / 3, 3});
}

/// Equal slices, in ascending order of their values, with NaN last.
struct Classes {
    Ints firsts;
    Ints counts;
    Ints of_slice;
};

template <class T>
Classes classes_of(const std::vector<T>& elements, int64_t count) {
    const int64_t width = count == 0 ? 0 : std::ssize(elements) / count;
    const auto is_before = [&](int64_t a, int64_t b) {
        return std::ranges::lexicographical_compare(std::span(elements).subspan(a * width, width),
                                                    std::span(elements).subspan(b * width, width),
                                                    [](T x, T y) { return op::ranks_above(y, x); });
    };
    Ints order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, is_before);
    Classes classes{.of_slice = Ints(count)};
    for (const int64_t index : order) {
        if (classes.firsts.empty() || is_before(classes.firsts.back(), index)) {
            classes.firsts.push_back(index);
            classes.counts.push_back(0);
        }
        ++classes.counts.back();
        classes.of_slice[index] = std::ssize(classes.firsts) - 1;
    }
    return classes;
}

Classes by_first_occurrence(const Classes& sorted) {
    Classes classes;
    Ints numbers(sorted.firsts.size());
    for (int64_t index = 0; const int64_t old : sorted.of_slice) {
        if (sorted.firsts[old] == index++) {
            numbers[old] = std::ssize(classes.firsts);
            classes.firsts.push_back(sorted.firsts[old]);
            classes.counts.push_back(sorted.counts[old]);
        }
        classes.of_slice.push_back(numbers[old]);
    }
    return classes;
}

ir::Objects unique(const HostCall& call) {
    StridedTensor whole = call.tensor(0);
    if (!call.attributes.has("axis")) {
        whole = exec::contiguous(whole);
        whole.layout = whole.layout.reshaped({whole.shape().numel()}).value();
    }
    const int axis = normalize_axis(call.attributes.integer("axis", 0), whole.shape().rank());
    const int64_t count = whole.shape()[axis];
    runtime::RunLimit::check(static_cast<std::uint64_t>(count) * 4 * sizeof(int64_t), call.device.info());
    Shape order = identity_axes(whole.shape().rank());
    order.erase(axis);
    order.insert(0, axis);
    call.inputs[0] = StridedTensor{whole.storage, whole.dtype, whole.layout.permuted(order)};

    Classes classes = is_float(whole.dtype)       ? classes_of(call.elements<double>(0), count)
                      : whole.dtype == DType::u64 ? classes_of(call.elements<std::uint64_t>(0), count)
                                                  : classes_of(call.elements<int64_t>(0), count);
    if (!call.attributes.flag("sorted", true)) classes = by_first_occurrence(classes);
    const auto as_list = [&](const Ints& list) { return on_device(call, list, {std::ssize(list)}); };
    const StridedTensor firsts = as_list(classes.firsts);
    Shape shape = whole.shape();
    shape[axis] = std::ssize(classes.firsts);
    const StridedTensor values = StridedTensor::empty(call.device, whole.dtype, shape);
    exec::run_primitive(op::Gather{axis}, {whole, firsts}, values, exec::eager_options());
    return {values, firsts, as_list(classes.of_slice), as_list(classes.counts)};
}

/// By elimination with row pivots, which changes the matrix.
double determinant_of(double* matrix, int64_t size) {
    double product = 1;
    for (int64_t column = 0; column < size; ++column) {
        check_cancelled();
        double* pivot = matrix + column * size;
        double* best = pivot;
        for (double* row = pivot; row < matrix + size * size; row += size) {
            if (op::ranks_above(std::abs(row[column]), std::abs(best[column]))) best = row;
        }
        if (best != pivot) std::swap_ranges(pivot, pivot + size, best);
        product *= best != pivot ? -pivot[column] : pivot[column];
        for (double* row = pivot + size; pivot[column] != 0 && row < matrix + size * size; row += size) {
            const double factor = row[column] / pivot[column];
            for (int64_t i = column + 1; i < size; ++i) row[i] -= factor * pivot[i];
        }
    }
    return product;
}

ir::Object determinant(const HostCall& call) {
    const Shape& shape = call.tensor(0).shape();
    require(shape.rank() >= 2 && shape[-1] == shape[-2], "input must be square matrices, not of shape {}", shape);
    std::vector<double> elements = call.elements<double>(0);
    const StridedTensor result =
        StridedTensor::empty(runtime::host_device(), DType::f64, shape.sub(0, shape.rank() - 2));
    for (int64_t i = 0; i < result.shape().numel(); ++i)
        reinterpret_cast<double*>(result.host_data())[i] =
            determinant_of(elements.data() + i * shape[-1] * shape[-1], shape[-1]);
    return exec::moved_to(exec::cast(result, call.tensor(0).dtype), call.device);
}

/// Not serial, but no view inside a plan can change its dtype.
ir::Object reinterpret(const HostCall& call) {
    StridedTensor tensor = std::move(call.tensor(0));
    const DType dtype = to_dtype(call.attributes.integer("to"));
    require(size_of(dtype) == size_of(tensor.dtype), "{} and {} differ in size", tensor.dtype, dtype);
    tensor.dtype = dtype;
    return tensor;
}

constexpr Operator rows[] = {
    {"BitCast", {}, reinterpret, "to=1|2|3|4|5|6|7|9|10|11|12|13|16"},
    {"Det", {}, determinant},
    {"NonMaxSuppression", {2, 5}, suppress_non_maxima, "center_point_box=0|1"},
    {"Unique", {1, 1, 4}, unique, "axis sorted"},
};

}  // namespace
}  // namespace serial_topic

Operators serial_operators() { return serial_topic::rows; }

}  // namespace muster::onnx

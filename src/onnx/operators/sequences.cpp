// Sequences and optionals. An optional is its element, or nothing.

#include "base/elements.hpp"
#include "exec/eager.hpp"
#include "onnx/operators/common.hpp"
#include "onnx/weights.hpp"
#include "runtime/run_limit.hpp"

namespace muster::onnx {
namespace sequence_topic {
namespace {

using ir::Object;
using ListPointer = std::shared_ptr<ir::List>;

ListPointer& first_list(const HostCall& call) {
    auto* list = std::get_if<ListPointer>(call.inputs.data());
    require(list != nullptr, "input number 1 must be a sequence");
    return *list;
}

/// It is copied only if someone else can still see it, so that a loop which appends takes linear time.
ListPointer list_to_change(const HostCall& call) {
    ListPointer list = std::move(first_list(call));
    return list.use_count() == 1 ? list : std::make_shared<ir::List>(*list);
}

/// Items that are views or empty take none of a device's memory, so its allocator would never refuse them.
void check_room(const HostCall& call, int64_t items) {
    runtime::RunLimit::check(static_cast<std::uint64_t>(items) * sizeof(StridedTensor), call.device.info());
}

/// Negative positions count from the end. `spare` is 1 where the end itself is one.
int64_t position_in(const ir::List& list, int64_t position, int64_t spare) {
    const int64_t size = std::ssize(list.items);
    require(position >= -size && position < size + spare, "position {} is out of range for a sequence of {}", position,
            size);
    return position < 0 ? position + size : position;
}

void require_dtype(const ir::List& list, const StridedTensor& item) {
    require(item.dtype == list.dtype, "a sequence of {} cannot hold {}", list.dtype, item.dtype);
}

template <class T>
StridedTensor scalar(const HostCall& call, DType dtype, T value) {
    return StridedTensor::from_host(call.device, dtype, {}, std::as_bytes(std::span(&value, 1)));
}

Object empty_list(const HostCall& call) {
    return std::make_shared<ir::List>(ir::List{find_dtype(call.attributes.integer("dtype", 1)).value()});
}

Object construct(const HostCall& call) {
    const auto list = std::make_shared<ir::List>(ir::List{call.tensor(0).dtype});
    for (size_t i = 0; i < call.inputs.size(); ++i) require_dtype(*list, list->items.emplace_back(call.tensor(i)));
    return list;
}

Object insert(const HostCall& call) {
    const ListPointer list = list_to_change(call);
    require_dtype(*list, call.tensor(1));
    const int64_t size = std::ssize(list->items);
    check_room(call, size);
    const int64_t position = call.has(2) ? position_in(*list, exec::read_integer(call.tensor(2)), 1) : size;
    list->items.insert(list->items.begin() + position, std::move(call.tensor(1)));
    return list;
}

Object erase(const HostCall& call) {
    const ListPointer list = list_to_change(call);
    const int64_t position = call.has(1) ? exec::read_integer(call.tensor(1)) : -1;
    list->items.erase(list->items.begin() + position_in(*list, position, 0));
    return list;
}

Object item_at(const HostCall& call) {
    const ir::List& list = *first_list(call);
    return list.items[position_in(list, exec::read_integer(call.tensor(1)), 0)];
}

Object length(const HostCall& call) { return scalar<int64_t>(call, DType::i64, std::ssize(first_list(call)->items)); }

/// One number is the size of every part but the last, which takes the rest.
Ints part_sizes(const HostCall& call, int64_t size) {
    const int rank = call.has(1) ? call.tensor(1).shape().rank() : 0;
    require(rank <= 1, "split must be a number or a list, not a tensor of {} axes", rank);
    if (rank == 0) {
        const int64_t part = call.has(1) ? exec::read_integer(call.tensor(1)) : 1;
        require(part > 0, "parts must have a size of 1 or more, not {}", part);
        check_room(call, size / part);
        Ints sizes(static_cast<size_t>(size / part), part);
        if (size % part != 0) sizes.push_back(size % part);
        return sizes;
    }
    const StridedTensor& given = call.tensor(1);
    check_room(call, given.shape()[0]);
    const std::vector<std::byte> bytes = exec::read_bytes(given);
    Ints sizes;
    int64_t left = size;
    for (int64_t i = 0; i < given.shape()[0]; ++i) {
        sizes.push_back(load_element<int64_t>(given.dtype, bytes.data(), i));
        require(sizes.back() >= 0 && sizes.back() <= left, "a part of {} does not fit an axis of {}", sizes.back(),
                size);
        left -= sizes.back();
    }
    require(left == 0, "the parts have {} elements together, but the axis has {}", size - left, size);
    return sizes;
}

Object split_to_list(const HostCall& call) {
    const StridedTensor& whole = call.tensor(0);
    const int axis = normalize_axis(call.attributes.integer("axis", 0), whole.shape().rank());
    // The standard ignores keepdims beside any split. ONNX Runtime heeds it for a split of 1.
    const bool has_single_rows =
        !call.has(1) || (call.tensor(1).shape().rank() == 0 && exec::read_integer(call.tensor(1)) == 1);
    const bool drops_axis = has_single_rows && !call.attributes.flag("keepdims", true);
    const auto list = std::make_shared<ir::List>(ir::List{whole.dtype});
    int64_t start = 0;
    for (const int64_t size : part_sizes(call, whole.shape()[axis])) {
        Layout& layout = list->items.emplace_back(whole).layout;
        layout = layout.sliced(axis, size == 0 ? 0 : start, size);
        start += size;
        if (!drops_axis) continue;
        layout.shape.erase(axis);
        layout.strides.erase(axis);
    }
    return list;
}

Object concatenate(const HostCall& call) {
    const ir::List& list = *first_list(call);
    require(!list.items.empty(), "cannot join an empty sequence");
    const bool adds_axis = call.attributes.flag("new_axis");
    const int rank = list.items.front().shape().rank();
    const int axis = normalize_axis(call.attributes.integer("axis"), rank + (adds_axis ? 1 : 0));
    const auto part_of = [&](StridedTensor item) {
        require(item.shape().rank() == rank, "cannot join {} and {}", list.items.front().shape(), item.shape());
        if (!adds_axis) return item;
        item.layout.shape.insert(axis, 1);
        item.layout.strides.insert(axis, 0);
        return item;
    };

    Shape shape = part_of(list.items.front()).shape();
    shape[axis] = 0;
    for (const StridedTensor& item : list.items) {
        Shape joined = part_of(item).shape();
        joined[axis] += shape[axis];
        shape[axis] = joined[axis];
        require(joined == shape, "cannot join {} and {} along axis {}", list.items.front().shape(), item.shape(), axis);
        shape.numel();  // throws before the sum could overflow
    }
    const StridedTensor result = StridedTensor::empty(call.device, list.dtype, shape);
    int64_t start = 0;
    for (const StridedTensor& item : list.items) {
        const StridedTensor part = part_of(item);
        if (part.shape().numel() == 0) continue;
        exec::copy_into({result.storage, result.dtype, result.layout.sliced(axis, start, part.shape()[axis])}, part);
        start += part.shape()[axis];
    }
    return result;
}

Object as_optional(const HostCall& call) { return call.has(0) ? std::move(call.inputs[0]) : Object(); }
Object has_element(const HostCall& call) { return scalar(call, DType::boolean, call.has(0)); }

Object element(const HostCall& call) {
    require(call.has(0), "the optional is empty");
    return std::move(call.inputs[0]);
}

constexpr Operator rows[] = {
    {"ConcatFromSequence", {}, concatenate, "axis new_axis"},
    {"Optional", {0, 1}, as_optional, "type=IGNORED"},
    {"OptionalGetElement", {}, element},
    {"OptionalHasElement", {0, 1}, has_element},
    {"SequenceAt", {2}, item_at},
    {"SequenceConstruct", {1, Operator::many}, construct},
    {"SequenceEmpty", {0}, empty_list, "dtype=TYPE"},
    {"SequenceErase", {1, 2}, erase},
    {"SequenceInsert", {2, 3}, insert},
    {"SequenceLength", {}, length},
    {"SplitToSequence", {1, 2}, split_to_list, "axis keepdims"},
};

}  // namespace
}  // namespace sequence_topic

Operators sequence_operators() { return sequence_topic::rows; }

}  // namespace muster::onnx

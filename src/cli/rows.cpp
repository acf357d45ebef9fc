#include "cli/rows.hpp"

namespace muster::cli {
namespace {

Tensor view_of(const Tensor& tensor, int64_t first_element, const Shape& shape) {
    if (shape.numel() == 0) return Tensor::empty(tensor.dtype(), shape, "cpu");
    std::byte* start =
        static_cast<std::byte*>(tensor.data()) + static_cast<size_t>(first_element) * size_of(tensor.dtype());
    return Tensor::wrap(start, tensor.dtype(), shape, {}, [owner = tensor]() mutable { owner = Tensor(); });
}

}  // namespace

Tensor rows_of(const Tensor& tensor, Range rows) {
    Shape shape = tensor.shape();
    shape[0] = rows.size();
    return view_of(tensor, rows.begin * row_shape(shape).numel(), shape);
}

Tensor as_one_row(const Tensor& tensor) {
    Shape shape = tensor.shape();
    shape.insert(0, 1);
    return view_of(tensor, 0, shape);
}

Tensor join_rows(std::span<const Tensor> parts) {
    if (parts.size() == 1) return parts.front();
    Shape shape = parts.front().shape();
    for (const Tensor& part : parts.subspan(1)) shape[0] += part.shape()[0];

    Tensor joined = Tensor::empty(parts.front().dtype(), shape, "cpu");
    auto* next = static_cast<std::byte*>(joined.data());
    for (const Tensor& part : parts) {
        part.read({next, part.nbytes()});
        next += part.nbytes();
    }
    return joined;
}

}  // namespace muster::cli

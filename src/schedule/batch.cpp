#include "schedule/batch.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "exec/eager.hpp"
#include "runtime/registry.hpp"

namespace muster::schedule {
namespace {

Shape with_rows(Shape shape, int64_t rows) {
    shape[0] = rows;
    return shape;
}

size_t row_bytes(const StridedTensor& tensor) { return op::Type{tensor.dtype, with_rows(tensor.shape(), 1)}.bytes(); }

StridedTensor padded(const StridedTensor& tensor, int64_t size) {
    const StridedTensor given = exec::contiguous(exec::moved_to(tensor, runtime::host_device()));
    StridedTensor result = StridedTensor::empty(runtime::host_device(), given.dtype, with_rows(given.shape(), size));
    const size_t bytes = row_bytes(given);
    for (int64_t row = 0; row < size; ++row) {
        const auto from = static_cast<size_t>(std::min(row, given.shape()[0] - 1));
        std::copy_n(given.host_data() + from * bytes, bytes, result.host_data() + static_cast<size_t>(row) * bytes);
    }
    return result;
}

}  // namespace

Tensors Batch::cut(Range rows, int64_t size) const {
    Tensors chunk = inputs_;
    for (size_t i = 0; i < chunk.size(); ++i) {
        if (!rows_.is_batched[i]) continue;
        chunk[i].layout = chunk[i].layout.sliced(0, rows.begin, rows.size());
        if (size > rows.size()) chunk[i] = padded(chunk[i], size);
    }
    return chunk;
}

void Batch::deliver(Range rows, int64_t size, const Tensors& outputs) {
    for (const StridedTensor& output : outputs) {
        require(!output.shape().empty() && output.shape()[0] == size,
                "the batch cannot be run in parts: a part of {} rows gives an output of shape {}", size,
                output.shape());
    }
    if (const std::scoped_lock lock(mutex_); outputs_.empty()) {
        Tensors whole;
        for (const StridedTensor& output : outputs) {
            whole.push_back(
                StridedTensor::empty(runtime::host_device(), output.dtype, with_rows(output.shape(), rows_.count)));
        }
        outputs_ = std::move(whole);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
        const StridedTensor& whole = outputs_[i];
        require(with_rows(whole.shape(), size) == outputs[i].shape(),
                "the batch cannot be run in parts: an output has the shape {} for one and {} for another",
                with_rows(whole.shape(), size), outputs[i].shape());
        const size_t bytes = row_bytes(whole);
        download(outputs[i], {whole.host_data() + static_cast<size_t>(rows.begin) * bytes,
                              static_cast<size_t>(rows.size()) * bytes});
    }
}

}  // namespace muster::schedule

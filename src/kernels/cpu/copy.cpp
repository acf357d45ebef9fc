#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/strided_iterator.hpp"

namespace muster::cpu {

std::shared_ptr<const hal::Kernel> copy_kernel(DType dtype, const Layout& source, const Layout& destination,
                                               int threads) {
    const auto element = static_cast<int64_t>(size_of(dtype));
    const StridedIterator iterator({destination, source}, 32 << 10);
    const Split split(iterator.pieces(), iterator.piece_elements(), threads);
    return std::make_shared<HostKernel>([=, copy = matrix_copy(size_of(dtype))](Arguments arguments) {
        split.run([&](Range range, int) {
            iterator.run(range, [&](StridedIterator::Piece piece, const int64_t* offsets) {
                copy(arguments.at(0) + offsets[1] * element, iterator.steps(1), arguments.at(1) + offsets[0] * element,
                     iterator.steps(0), piece.rows, piece.columns);
            });
        });
    });
}

void plan_copy(Planner& planner, const Operand& source, const Operand& destination) {
    if (source.shape().numel() == 0) return;
    planner.launch("copy", copy_kernel(source.dtype, source.layout, destination.layout, planner.options().threads),
                   {&source, 1}, {&destination, 1});
}

Operand plan(const Request& request, const op::UpdateSlice& options) {
    const Operand& buffer = request.inputs[0];
    const Operand& update = request.inputs[1];
    const Operand& offsets = request.inputs[2];
    if (update.shape().numel() == 0) return buffer;
    if (options.is_assignment) {
        plan_copy(request.planner, update, buffer);
        return buffer;
    }
    // One copy for each offset.
    const int64_t parts = offsets.shape()[0];
    const Layout part = update.layout.sliced(0, 0, update.shape()[0] / parts);
    const auto copy = copy_kernel(buffer.dtype, part, {part.shape, buffer.layout.strides}, request.threads());
    const auto element = static_cast<int64_t>(size_of(buffer.dtype));
    const int axis = options.axis;
    launch(request.planner, op::UpdateSlice::name, {update, offsets}, {buffer}, [=](Arguments arguments) {
        for (int64_t i = 0; i < parts; ++i) {
            const int64_t given = arguments.at<const int64_t>(1)[i * offsets.layout.strides[0]];
            const int64_t offset = op::UpdateSlice::checked_offset(given, update.shape()[axis], buffer.shape()[axis]);
            const Strides& steps = buffer.layout.strides;
            const std::array pointers{arguments.at(0) + i * part.strides[0] * element,
                                      arguments.at(2) + (i * steps[0] + offset * steps[axis]) * element};
            static_cast<const HostKernel&>(*copy).function({pointers});
        }
    });
    return buffer;
}

}  // namespace muster::cpu

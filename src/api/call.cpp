#include "api/call.hpp"

#include <algorithm>
#include <array>

#include "api/access.hpp"
#include "exec/capture.hpp"
#include "exec/eager.hpp"
#include "runtime/registry.hpp"

namespace muster {
namespace {

using exec::Capture;

/// A kernel would take another device's buffer for one of its own.
void check_device(const StridedTensor& out, const op::NamedOp& op, std::span<const Tensor> inputs) {
    const auto first = std::ranges::find_if(inputs, &Tensor::defined);
    const runtime::Device& device = first != inputs.end() ? Access::view(*first).device() : runtime::current_device();
    require(&out.device() == &device, "[{}] out must be on {}, where the op runs, not on {}", op.name,
            device.info().key, out.device().info().key);
}

}  // namespace

Capture* capture_using(std::span<const Tensor> tensors) {
    return Capture::is_any_open() ? Capture::for_use_of(Access::find_all(tensors).view()) : nullptr;
}

std::vector<Tensor> call(const op::NamedOp& op, std::span<const Tensor> inputs, const op::Attributes& attributes) {
    Capture* capture = capture_using(inputs);
    std::vector<Tensor> outputs;
    for (StridedTensor& output : exec::call(op, Access::find_all(inputs).view(), attributes))
        outputs.push_back(Access::handle(std::move(output)));
    if (capture != nullptr)
        capture->add_call(op, Access::find_all(inputs).view(), attributes, Access::find_all(outputs).view());
    return outputs;
}

void call_into(const Tensor& out, const op::NamedOp& op, std::span<const Tensor> inputs,
               const op::Attributes& attributes) {
    check_device(Access::view(out), op, inputs);
    capture_using(inputs);
    if (capture_using({&out, 1}) == nullptr) {
        return exec::call_into(Access::view(out), op, Access::find_all(inputs).view(), attributes);
    }
    const std::vector<Tensor> results = call(op, inputs, attributes);
    try {
        require(results.size() == 1, "has {} outputs, not one", results.size());
        copy_into(out, results[0]);
    } catch (const Error& error) {
        rethrow_with(fmt::format("[{}]", op.name), error);
    }
}

void copy_into(const Tensor& destination, const Tensor& source) {
    if (Capture* capture = capture_using(std::array{destination, source})) {
        capture->copy_into(Access::view(destination), Access::view(source));
    } else {
        exec::copy_into(Access::view(destination), Access::view(source));
    }
}

Tensor copy_of(const Tensor& tensor) {
    Capture* capture = capture_using({&tensor, 1});
    Tensor copy = Access::handle(exec::copy_of(Access::view(tensor)));
    if (capture != nullptr)
        capture->add_call(exec::copy_op, std::array{Access::find(tensor)}, {}, std::array{Access::find(copy)});
    return copy;
}

void check_host_access(const Tensor& tensor) {
    if (Capture::is_any_open()) Capture::check_host_access(Access::view(tensor));
}

void note_size_read(const Tensor& tensor) {
    if (Capture* capture = Capture::current()) capture->note_size_read(Access::view(tensor));
}

Tensor note_new(Tensor tensor, bool owns_memory) {
    if (Capture::is_any_open() && Capture::current() != nullptr) {
        Capture::current()->note_new(Access::view(tensor), owns_memory);
    }
    return tensor;
}

}  // namespace muster

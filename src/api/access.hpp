#pragma once

#include "base/error.hpp"
#include "base/small_buffer.hpp"
#include "hal/sensors.hpp"
#include "muster/device_state.hpp"
#include "muster/tensor.hpp"
#include "tensor/strided_tensor.hpp"

namespace muster {

/// Opens and makes the public handles.
struct Access {
    static runtime::Device& state(const Device& device) { return *device.state_; }
    static Device handle(runtime::Device& device) { return Device(device); }

    /// Null for an undefined tensor.
    static const StridedTensor* find(const Tensor& tensor) { return tensor.view_.get(); }

    static const StridedTensor& view(const Tensor& tensor) {
        require(tensor.defined(), "the tensor is undefined");
        return *tensor.view_;
    }

    /// Null for those that are undefined.
    static SmallBuffer<const StridedTensor*, 8> find_all(std::span<const Tensor> tensors) {
        SmallBuffer<const StridedTensor*, 8> views;
        for (const Tensor& tensor : tensors) views.push_back(find(tensor));
        return views;
    }

    static Tensor handle(std::shared_ptr<const StridedTensor> view) {
        Tensor tensor;
        tensor.view_ = std::move(view);
        return tensor;
    }

    static Tensor handle(StridedTensor view) { return handle(std::make_shared<const StridedTensor>(std::move(view))); }
};

/// The part of a status that sensors give.
DeviceStatus status_from(const hal::Readings& readings);

}  // namespace muster

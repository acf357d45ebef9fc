#pragma once

#include <optional>

#include "drivers/opencl/api.hpp"
#include "hal/device_info.hpp"

namespace muster::opencl {

/// Asks one device about itself. No question creates a context.
class Description {
public:
    Description(const Api& cl, DeviceId device) : cl_(cl), device_(device) {}

    /// Throws ErrorCode::device_unavailable if the device does not answer, or cannot run the kernels.
    hal::DeviceInfo info(int ordinal) const;

    std::string text(Uint question) const;

    template <class T>
    std::optional<T> value(Uint question) const {
        T answer{};
        if (cl_.GetDeviceInfo(device_, question, sizeof answer, &answer, nullptr) != SUCCESS) return std::nullopt;
        return answer;
    }

private:
    bool has_extension(const std::string& name) const;
    void check_usable() const;
    hal::Limits limits() const;
    std::optional<std::string> uuid() const;
    std::optional<std::string> pci_address() const;

    const Api& cl_;
    DeviceId device_;
};

}  // namespace muster::opencl

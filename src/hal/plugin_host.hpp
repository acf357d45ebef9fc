#pragma once

#include <string>

#include "base/function_ref.hpp"
#include "hal/device_info.hpp"
#include "hal/diagnosis.hpp"

namespace muster::hal {

/// What a Driver also implements if it is a front for plugins of any vendor and quality, as OpenCL's ICDs are.
class PluginHost {
public:
    virtual ~PluginHost() = default;

    /// Has `enumerate`, which comes later, do without this plugin and report why.
    virtual void leave_out(const std::string& plugin, const Diagnosis& why) = 0;

    // These two run in a child process, which is there to crash or hang in place of its parent.

    /// Starts each plugin that is not left out, after telling `announce` its name.
    virtual void try_plugins(FunctionRef<void(const std::string&)> announce) = 0;

    /// Opens a device, and compiles and runs a small kernel on it.
    virtual void try_device(const DeviceInfo& device) = 0;
};

}  // namespace muster::hal

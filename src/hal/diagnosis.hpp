#pragma once

#include <cstdint>
#include <string>
#include <vector>
#include "base/function_ref.hpp"
#include "hal/device_info.hpp"

namespace muster::hal {

/// Why a driver cannot be used.
enum class Problem : std::uint8_t {
    none,
    library_missing,
    link_only_stub,
    version_mismatch,
    compiler_missing,
    library_conflict,
    driver_error,
    no_devices,
    disabled,   ///< left out by MUSTER_DRIVERS
    crashed,    ///< in a child process that probed it
    timed_out,  ///< likewise
    forked,     ///< it was initialised before this process was forked
};

/// The search for one library.
struct LibrarySearch {
    std::string family;                 ///< the name before ".so"
    std::vector<std::string> tried;     ///< names and paths, in order, each with the loader's complaint if it had one
    std::string path;                   ///< of the one that was loaded; empty if none was
    std::vector<std::string> shadowed;  ///< other files that were found, and lost
    std::string version;
};

/// Several files of one library family in this process.
struct Conflict {
    std::string family;
    std::vector<std::string> paths;  ///< sorted
    std::string advice;
};

struct Diagnosis {
    Problem problem = Problem::none;
    std::string reason;  ///< in plain words, naming the file at fault
    std::string advice;
    std::string version;
    std::vector<LibrarySearch> libraries;
    std::vector<std::string> warnings;  ///< what was lost without making it unusable: a device, the vendor's GEMM
};

/// What a Driver also implements if it is a front for plugins of any vendor and quality, as ICDs are.
class PluginHost {
public:
    virtual ~PluginHost() = default;

    /// The source of a kernel "trial" of one item, with one binding of eight bytes and as many of parameters. A child
    /// process runs it on a GPU first, to crash or hang in place of its parent.
    virtual std::string trial_kernel() const = 0;

    // The rest are for a driver that can start its plugins one by one.

    /// Has `enumerate`, which comes later, do without this plugin and report why.
    virtual void leave_out(const std::string& /*plugin*/, const Diagnosis& /*why*/) {}

    /// In such a child, starts each plugin that is not left out, after telling `announce` its name.
    virtual void try_plugins(FunctionRef<void(const std::string&)> /*announce*/) {}
};

}  // namespace muster::hal

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "drivers/cuda_like/api.hpp"
#include "drivers/cuda_like/compiler.hpp"
#include "drivers/cuda_like/libraries/places.hpp"
#include "hal/driver.hpp"
#include "sys/threads.hpp"

namespace muster::cuda_like {

class Stack;
struct GraphApi;

/// What differs between CUDA and HIP beside their symbols. The first three steps run once, in order, and throw
/// Unusable.
class Vendor : public std::enable_shared_from_this<Vendor> {
public:
    Vendor(const char* family, const char* api_title, const Attributes& numbers)
        : name(family), title(api_title), attributes(numbers) {}
    virtual ~Vendor() = default;

    /// Fills `api` and `version`, and returns the number of devices, which is not 0.
    virtual int initialize() = 0;

    /// Adds the architecture and identity to what both APIs tell alike.
    virtual void identify(hal::DeviceInfo& device) const = 0;

    virtual void load_compiler(const std::vector<hal::DeviceInfo>& devices) = 0;

    /// cuBLASLt or hipBLASLt. Throws ErrorCode::unsupported if it is absent or cannot be used.
    virtual SharedLibrary load_blas() = 0;

    /// The driver has usable devices.
    virtual void begin_work() {}

    /// What makes it unusable now, though it may not have when it was loaded.
    virtual std::optional<Unusable> conflict() const { return std::nullopt; }

    /// Adds the libraries that were looked for, and warnings about them.
    virtual void report(hal::Diagnosis& diagnosis) = 0;

    /// A vendor's state does not survive `fork`: its threads are gone and its locks may be held.
    bool is_inherited() const { return depth_ != 0 && depth_ != fork_depth(); }
    Unusable forked() const;

    const char* const name;   ///< "cuda"
    const char* const title;  ///< "CUDA"
    const Attributes attributes;
    Api api;
    std::string version;
    std::unique_ptr<Compiler> compiler;
    Stack* stack = nullptr;                       ///< where CUDA's other libraries are
    std::shared_ptr<const GraphApi> graphs;       ///< null if programs cannot be instantiated
    std::vector<std::atomic<int>> open_contexts;  ///< Muster's own, by ordinal

protected:
    void note_initialized() { depth_ = fork_depth(); }

    /// Such as " (CUDA_VISIBLE_DEVICES is '3')"; empty if the variable is not set.
    static std::string mask_in(const char* variable);

private:
    int depth_ = 0;
};

std::unique_ptr<hal::Driver> make_driver(std::shared_ptr<Vendor> vendor);

std::unique_ptr<hal::Driver> make_cuda_driver(const Places& places);
std::unique_ptr<hal::Driver> make_hip_driver(const Places& places);

}  // namespace muster::cuda_like

#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "hal/driver.hpp"

namespace muster::runtime {

/// One device's compiled kernels: the most recent in memory, and more in the user's cache folder, which processes
/// share. Safe to call from any thread.
class KernelCache {
public:
    explicit KernelCache(hal::Device& device);
    ~KernelCache();

    std::shared_ptr<const hal::Function> load(const std::string& source, const std::string& entry);

    /// Whether `find_fault` found none, when it was first asked under this key. It is called without a lock.
    bool passes(std::string_view key, FunctionRef<std::string()> find_fault);

    /// Those that were found. Each has also been logged.
    std::vector<std::string> faults() const;

    /// How often neither memory nor the disk had the kernel.
    std::uint64_t compiles() const { return compiles_; }

private:
    struct State;
    std::unique_ptr<State> state_;
    std::atomic<std::uint64_t> compiles_ = 0;
};

}  // namespace muster::runtime

#pragma once

#include <cstdint>
#include <optional>

#include "hal/driver.hpp"

namespace muster::runtime {

/// While one lives, it bounds what its thread takes from the allocators of devices that have no limit of their own. The
/// bound grows with the data that a run is given, so that large models and batches pass, and a tiny model that asks
/// for all the memory does not.
class RunLimit {
public:
    struct Terms {
        std::optional<std::uint64_t> base_bytes;  ///< what any run may take; by default that depends on the device
        std::uint64_t data_bytes = 0;             ///< of the model's files and the inputs

        /// The base is MUSTER_RUN_LIMIT, if that is set.
        static Terms for_files_of(std::uint64_t bytes);
    };

    /// Without terms there is no bound. Either way it hides the thread's last one until it ends.
    explicit RunLimit(std::optional<Terms> terms);
    RunLimit(const RunLimit&) = delete;
    RunLimit& operator=(const RunLimit&) = delete;
    ~RunLimit();

    /// The calling thread's.
    static std::optional<Terms> current();

    /// Throws ErrorCode::out_of_memory unless the thread may take this much more.
    static void check(std::uint64_t bytes, const hal::DeviceInfo& device);

    /// Negative for what the thread gives back.
    static void count(std::int64_t bytes) noexcept;

private:
    std::optional<Terms> terms_;
    RunLimit* hidden_;
    std::int64_t taken_ = 0;
};

}  // namespace muster::runtime

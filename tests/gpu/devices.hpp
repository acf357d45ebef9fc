#pragma once

// Devices that pose as other cards, so that every choice that the planners make is run.

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "hal/launch.hpp"
#include "runtime/device.hpp"

/// Ends a test whose toolkit is absent: as skipped, or as failed where all are meant to be there.
#define NEED_TOOLKIT(is_present, name)                                                                  \
    do {                                                                                                \
        if (is_present) break;                                                                          \
        if (std::getenv("MUSTER_REQUIRE_TOOLKITS") != nullptr) FAIL() << (name) << " is not installed"; \
        GTEST_SKIP() << (name) << " is not installed";                                                  \
    } while (false)

namespace muster::testing {

struct Card {
    const char* name;
    int compute_units;
    hal::Limits limits;
    bool forces_wide_indices = false;  ///< compiles every kernel as for operands beyond 2^31 elements
    bool has_library = false;          ///< has a vendor's GEMM
    hal::TensorCores tensor_cores = hal::TensorCores::none;

    hal::DeviceInfo disguise(hal::DeviceInfo info) const;
    std::string text_to_compile(std::string source) const;
};

/// Even small products fill it, and so get the large tiles.
inline constexpr Card one_unit{"one unit", 1, {1024, 48 << 10}};

/// Long lines and deep products are cut to fill it.
inline constexpr Card lowered_limits{"lowered limits", 132, {64, 16 << 10}};

inline constexpr Card least_groups{"groups of 16", 1, {16, 16 << 10}};
inline constexpr Card wide_indices{"wide indices", 132, {1024, 48 << 10}, true};

/// It keeps half floats, which without a library go through the plain kernels.
inline constexpr Card with_halves{"half floats", 132, {1024, 48 << 10}, false, false, hal::TensorCores::in_library};

/// Only NVRTC compiles what this one is given.
inline constexpr Card with_mma{"tensor cores", 132, {1024, 48 << 10}, false, false, hal::TensorCores::mma};

/// The first OpenCL device whose name has these letters, posing as `card`; null if there is none. It lasts as long as
/// the process, because plans are cached by a device's address.
runtime::Device* opencl_device(const std::string& name, const Card& card);

/// Likewise the first Vulkan device, which keeps its own limits.
runtime::Device* vulkan_device(int compute_units);

/// How many products of a depth have been given to the library of any card that has one. Trials have their own depths.
int library_matmuls(int64_t depth);

/// Keeps kernels and verdicts in the build folder, unless the environment names other caches.
void avoid_users_caches();

/// Checks that are dear, and so are remembered once they have passed. The key is all that the verdict depends on.
bool has_passed(const std::string& key);
void remember_pass(const std::string& key);

}  // namespace muster::testing

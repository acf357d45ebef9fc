#pragma once

// The little of NVIDIA's management library that is used. A test compares it with nvml.h.

namespace muster::cuda_like::nvml {

using Result = int;
using Handle = struct Card*;

inline constexpr Result success = 0;
inline constexpr int gpu_temperature = 0;
inline constexpr int multiprocessor_clock = 1;
inline constexpr unsigned uuid_buffer_size = 96;

struct Memory {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
};

struct Utilization {
    unsigned gpu;
    unsigned memory;
};

// ENTRY(member, symbol, parameters...); each returns a Result.
#define MUSTER_NVML_FUNCTIONS(ENTRY)                                           \
    ENTRY(init, nvmlInit_v2, void)                                             \
    ENTRY(by_address, nvmlDeviceGetHandleByPciBusId_v2, const char*, Handle*)  \
    ENTRY(by_uuid, nvmlDeviceGetHandleByUUID, const char*, Handle*)            \
    ENTRY(uuid, nvmlDeviceGetUUID, Handle, char*, unsigned)                    \
    ENTRY(memory, nvmlDeviceGetMemoryInfo, Handle, Memory*)                    \
    ENTRY(utilization, nvmlDeviceGetUtilizationRates, Handle, Utilization*)    \
    ENTRY(temperature, nvmlDeviceGetTemperature, Handle, int, unsigned*)       \
    ENTRY(milliwatts, nvmlDeviceGetPowerUsage, Handle, unsigned*)              \
    ENTRY(milliwatt_limit, nvmlDeviceGetEnforcedPowerLimit, Handle, unsigned*) \
    ENTRY(max_clock, nvmlDeviceGetMaxClockInfo, Handle, int, unsigned*)

/// Any of them may be null.
struct Api {
#define MUSTER_NVML_MEMBER(member, symbol, ...) Result (*member)(__VA_ARGS__) = nullptr;
    MUSTER_NVML_FUNCTIONS(MUSTER_NVML_MEMBER)
#undef MUSTER_NVML_MEMBER
};

}  // namespace muster::cuda_like::nvml

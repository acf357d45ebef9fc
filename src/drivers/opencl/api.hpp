#pragma once

// The part of OpenCL 1.2 that the driver uses. A test compares it with the Khronos headers.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sys/shared_library.hpp"

struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_mem;
struct _cl_program;
struct _cl_kernel;
struct _cl_event;

namespace muster::opencl {

using Status = std::int32_t;
using Uint = std::uint32_t;
using Flags = std::uint64_t;
using PlatformId = _cl_platform_id*;
using DeviceId = _cl_device_id*;
using Context = _cl_context*;
using CommandQueue = _cl_command_queue*;
using Memory = _cl_mem*;
using Program = _cl_program*;
using KernelId = _cl_kernel*;
using EventId = _cl_event*;

// clang-format off
// Each has its name less "cl", its place in an ICD's dispatch table, its result and its parameters.
#define MUSTER_OPENCL_FUNCTIONS(X) \
    X(GetPlatformIDs, 0, Status, Uint, PlatformId*, Uint*) \
    X(GetPlatformInfo, 1, Status, PlatformId, Uint, size_t, void*, size_t*) \
    X(GetDeviceIDs, 2, Status, PlatformId, Flags, Uint, DeviceId*, Uint*) \
    X(GetDeviceInfo, 3, Status, DeviceId, Uint, size_t, void*, size_t*) \
    X(CreateContext, 4, Context, const std::intptr_t*, Uint, const DeviceId*, \
      void (*)(const char*, const void*, size_t, void*), void*, Status*) \
    X(ReleaseContext, 7, Status, Context) \
    X(CreateCommandQueue, 9, CommandQueue, Context, DeviceId, Flags, Status*) \
    X(ReleaseCommandQueue, 11, Status, CommandQueue) \
    X(CreateBuffer, 14, Memory, Context, Flags, size_t, void*, Status*) \
    X(ReleaseMemObject, 18, Status, Memory) \
    X(CreateProgramWithSource, 26, Program, Context, Uint, const char**, const size_t*, Status*) \
    X(CreateProgramWithBinary, 27, Program, Context, Uint, const DeviceId*, const size_t*, const unsigned char**, \
      Status*, Status*) \
    X(BuildProgram, 30, Status, Program, Uint, const DeviceId*, const char*, void (*)(Program, void*), void*) \
    X(GetProgramInfo, 32, Status, Program, Uint, size_t, void*, size_t*) \
    X(GetProgramBuildInfo, 33, Status, Program, DeviceId, Uint, size_t, void*, size_t*) \
    X(ReleaseProgram, 29, Status, Program) \
    X(CreateKernel, 34, KernelId, Program, const char*, Status*) \
    X(GetKernelWorkGroupInfo, 40, Status, KernelId, DeviceId, Uint, size_t, void*, size_t*) \
    X(SetKernelArg, 38, Status, KernelId, Uint, size_t, const void*) \
    X(ReleaseKernel, 37, Status, KernelId) \
    X(EnqueueNDRangeKernel, 59, Status, CommandQueue, KernelId, Uint, const size_t*, const size_t*, const size_t*, \
      Uint, const EventId*, EventId*) \
    X(EnqueueWriteBuffer, 49, Status, CommandQueue, Memory, Uint, size_t, size_t, const void*, \
      Uint, const EventId*, EventId*) \
    X(EnqueueReadBuffer, 48, Status, CommandQueue, Memory, Uint, size_t, size_t, void*, Uint, const EventId*, EventId*) \
    X(EnqueueCopyBuffer, 50, Status, CommandQueue, Memory, Memory, size_t, size_t, size_t, \
      Uint, const EventId*, EventId*) \
    X(EnqueueMapBuffer, 56, void*, CommandQueue, Memory, Uint, Flags, size_t, size_t, \
      Uint, const EventId*, EventId*, Status*) \
    X(EnqueueUnmapMemObject, 58, Status, CommandQueue, Memory, void*, Uint, const EventId*, EventId*) \
    X(EnqueueMigrateMemObjects, 104, Status, CommandQueue, Uint, const Memory*, Flags, Uint, const EventId*, EventId*) \
    X(EnqueueMarkerWithWaitList, 105, Status, CommandQueue, Uint, const EventId*, EventId*) \
    X(EnqueueBarrierWithWaitList, 106, Status, CommandQueue, Uint, const EventId*, EventId*) \
    X(Flush, 46, Status, CommandQueue) \
    X(Finish, 47, Status, CommandQueue) \
    X(WaitForEvents, 41, Status, Uint, const EventId*) \
    X(GetEventInfo, 42, Status, EventId, Uint, size_t, void*, size_t*) \
    X(GetEventProfilingInfo, 45, Status, EventId, Uint, size_t, void*, size_t*) \
    X(ReleaseEvent, 44, Status, EventId)

// Each is its name in the headers, less "CL_".
#define MUSTER_OPENCL_STATUSES(X) \
    X(SUCCESS, 0) X(DEVICE_NOT_FOUND, -1) X(DEVICE_NOT_AVAILABLE, -2) X(COMPILER_NOT_AVAILABLE, -3) \
    X(MEM_OBJECT_ALLOCATION_FAILURE, -4) X(OUT_OF_RESOURCES, -5) X(OUT_OF_HOST_MEMORY, -6) \
    X(BUILD_PROGRAM_FAILURE, -11) X(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14) X(INVALID_VALUE, -30) \
    X(INVALID_CONTEXT, -34) X(INVALID_COMMAND_QUEUE, -36) X(INVALID_MEM_OBJECT, -38) X(INVALID_BINARY, -42) \
    X(INVALID_KERNEL_NAME, -46) X(INVALID_ARG_INDEX, -49) X(INVALID_ARG_SIZE, -51) X(INVALID_KERNEL_ARGS, -52) \
    X(INVALID_WORK_GROUP_SIZE, -54) X(INVALID_BUFFER_SIZE, -61) X(INVALID_GLOBAL_WORK_SIZE, -63) \
    X(PLATFORM_NOT_FOUND_KHR, -1001)

#define MUSTER_OPENCL_CONSTANTS(X) \
    X(PLATFORM_VERSION, 0x0901) X(PLATFORM_NAME, 0x0902) X(DEVICE_TYPE_CPU, 2) X(DEVICE_TYPE_GPU, 4) \
    X(DEVICE_TYPE_ALL, 0xFFFFFFFF) X(DEVICE_TYPE, 0x1000) X(DEVICE_VENDOR_ID, 0x1001) X(DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
    X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) X(DEVICE_MAX_WORK_ITEM_SIZES, 0x1005) \
    X(DEVICE_MAX_CLOCK_FREQUENCY, 0x100C) X(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) X(DEVICE_SINGLE_FP_CONFIG, 0x101B) \
    X(DEVICE_GLOBAL_MEM_SIZE, 0x101F) X(DEVICE_LOCAL_MEM_SIZE, 0x1023) X(DEVICE_ENDIAN_LITTLE, 0x1026) \
    X(DEVICE_AVAILABLE, 0x1027) X(DEVICE_COMPILER_AVAILABLE, 0x1028) X(DEVICE_NAME, 0x102B) \
    X(DRIVER_VERSION, 0x102D) X(DEVICE_PROFILE, 0x102E) X(DEVICE_VERSION, 0x102F) X(DEVICE_EXTENSIONS, 0x1030) \
    X(DEVICE_PLATFORM, 0x1031) X(DEVICE_HOST_UNIFIED_MEMORY, 0x1035) X(DEVICE_UUID_KHR, 0x106A) \
    X(DEVICE_PCI_BUS_INFO_KHR, 0x410F) X(DEVICE_TOPOLOGY_AMD, 0x4037) X(FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128) \
    X(CONTEXT_PLATFORM, 0x1084) X(QUEUE_PROFILING_ENABLE, 2) X(MEM_READ_WRITE, 1) X(MEM_ALLOC_HOST_PTR, 16) \
    X(MAP_WRITE, 2) X(MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 2) X(PROGRAM_BINARY_SIZES, 0x1165) \
    X(PROGRAM_BINARIES, 0x1166) X(PROGRAM_BUILD_LOG, 0x1183) X(KERNEL_WORK_GROUP_SIZE, 0x11B0) \
    X(EVENT_COMMAND_EXECUTION_STATUS, 0x11D3) X(COMPLETE, 0) X(PROFILING_COMMAND_END, 0x1283)
// clang-format on

#define MUSTER_DECLARE(name, value) inline constexpr Status name = value;
MUSTER_OPENCL_STATUSES(MUSTER_DECLARE)
#undef MUSTER_DECLARE
#define MUSTER_DECLARE(name, value) inline constexpr Uint name = value;
MUSTER_OPENCL_CONSTANTS(MUSTER_DECLARE)
#undef MUSTER_DECLARE

struct Api {
#define MUSTER_DECLARE(name, place, Result, ...) Result (*name)(__VA_ARGS__) = nullptr;
    MUSTER_OPENCL_FUNCTIONS(MUSTER_DECLARE)
#undef MUSTER_DECLARE

    /// Gives the name of a function that the library lacks, or null.
    const char* bind(const SharedLibrary& library);

    /// From the dispatch table that every object of an ICD begins with a pointer to.
    void bind(PlatformId platform);
};

/// Releases an object with the function that goes with its type.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;

/// Such as "CL_INVALID_VALUE (-30)".
std::string status_text(Status status);

/// What `query(capacity, items, count)` lists.
template <class Item, class Query>
Status query_list(std::vector<Item>& items, const Query& query) {
    Uint count = 0;
    if (const Status status = query(0, nullptr, &count); status != SUCCESS || count == 0) return status;
    items.resize(count);
    const Status status = query(count, items.data(), nullptr);
    if (status != SUCCESS) items.clear();
    return status;
}

/// The text that `query(size, value, size_out)` gives, without blanks around it; empty if that fails.
template <class Query>
std::string query_text(const Query& query) {
    size_t size = 0;
    if (query(0, nullptr, &size) != SUCCESS) return {};
    std::string text(size, '\0');
    if (query(size, text.data(), nullptr) != SUCCESS) return {};
    const std::string_view blanks("\0 \t\n", 4);
    text.erase(text.find_last_not_of(blanks) + 1);
    return text.erase(0, text.find_first_not_of(blanks));
}

}  // namespace muster::opencl

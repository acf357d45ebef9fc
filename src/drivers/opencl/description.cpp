#include "drivers/opencl/description.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "hal/device_info.hpp"

namespace muster::opencl {
namespace {

// NVIDIA's cl_nv_device_attribute_query answers these, though the Khronos headers may lack them.
constexpr Uint nvidia_pci_bus = 0x4008;
constexpr Uint nvidia_pci_slot = 0x4009;
constexpr Uint nvidia_pci_domain = 0x400A;

}  // namespace

std::string Description::text(Uint question) const {
    return query_text([&](auto... answer) { return cl_.GetDeviceInfo(device_, question, answer...); });
}

bool Description::has_extension(const std::string& name) const {
    return (' ' + text(DEVICE_EXTENSIONS) + ' ').find(' ' + name + ' ') != std::string::npos;
}

void Description::check_usable() const {
    const auto need = [](bool condition, std::string_view otherwise) {
        if (!condition) fail(ErrorCode::device_unavailable, "{}", otherwise);
    };
    const std::string version = text(DEVICE_VERSION);
    need(!version.empty(), "it does not answer questions");
    need(value<Uint>(DEVICE_AVAILABLE).value_or(0) != 0, "its driver says that it is not available");
    need(version >= "OpenCL 1.2", "it has " + version + ", and 1.2 is needed");
    need(value<Uint>(DEVICE_COMPILER_AVAILABLE).value_or(0) != 0, "it has no compiler");
    need(value<Uint>(DEVICE_ENDIAN_LITTLE).value_or(0) != 0, "it is big-endian");
    need(text(DEVICE_PROFILE) == "FULL_PROFILE" || has_extension("cles_khr_int64"), "it has no 64-bit integers");
}

hal::Limits Description::limits() const {
    const auto group = value<size_t>(DEVICE_MAX_WORK_GROUP_SIZE);
    const auto axes = value<std::array<size_t, 8>>(DEVICE_MAX_WORK_ITEM_SIZES);  // three, with room to spare
    const auto shared = value<std::int64_t>(DEVICE_LOCAL_MEM_SIZE);
    const auto buffer = value<std::int64_t>(DEVICE_MAX_MEM_ALLOC_SIZE);
    if (!group || !axes || !shared || !buffer) fail(ErrorCode::device_unavailable, "it does not state its limits");
    return {static_cast<int>(std::min(*group, axes->front())), *shared, *buffer, has_extension("cl_khr_fp64")};
}

std::optional<std::string> Description::uuid() const {
    if (!has_extension("cl_khr_device_uuid")) return std::nullopt;
    const auto bytes = value<std::array<std::uint8_t, 16>>(DEVICE_UUID_KHR);
    return bytes ? hal::uuid_text(*bytes) : std::nullopt;
}

std::optional<std::string> Description::pci_address() const {
    if (has_extension("cl_khr_pci_bus_info")) {
        if (const auto parts = value<std::array<Uint, 4>>(DEVICE_PCI_BUS_INFO_KHR))
            return hal::pci_text((*parts)[0], (*parts)[1], (*parts)[2], (*parts)[3]);
    }
    if (has_extension("cl_nv_device_attribute_query")) {
        const auto bus = value<Uint>(nvidia_pci_bus);
        const auto slot = value<Uint>(nvidia_pci_slot);
        if (bus && slot) return hal::pci_text(value<Uint>(nvidia_pci_domain).value_or(0), *bus, *slot >> 3, *slot & 7);
    }
    if (has_extension("cl_amd_device_attribute_query")) {
        // A kind, which is 1 for PCIe, then padding, and last the bus, device and function. It has no domain.
        const auto bytes = value<std::array<std::uint8_t, 24>>(DEVICE_TOPOLOGY_AMD);
        if (bytes && bytes->front() == 1) return hal::pci_text(0, (*bytes)[21], (*bytes)[22], (*bytes)[23]);
    }
    return std::nullopt;
}

hal::DeviceInfo Description::info(int ordinal) const {
    check_usable();
    const auto count = [&](Uint question) {
        const Uint answer = value<Uint>(question).value_or(0);
        return answer > 0 ? std::optional(static_cast<int>(answer)) : std::nullopt;
    };
    const auto unified = value<Uint>(DEVICE_HOST_UNIFIED_MEMORY);
    const bool is_cpu = (value<Flags>(DEVICE_TYPE).value_or(0) & DEVICE_TYPE_CPU) != 0;
    return {.key = fmt::format("opencl:{}", ordinal),
            .name = text(DEVICE_NAME),
            .memory_bytes = value<std::uint64_t>(DEVICE_GLOBAL_MEM_SIZE),
            .compute_units = count(DEVICE_MAX_COMPUTE_UNITS),
            .ordinal = ordinal,
            .uuid = uuid(),
            .pci_address = pci_address(),
            .pci_vendor = is_cpu ? std::nullopt : value<Uint>(DEVICE_VENDOR_ID),
            .integrated = unified ? std::optional(*unified != 0) : std::nullopt,
            .clock_mhz = count(DEVICE_MAX_CLOCK_FREQUENCY),
            .is_host_processor = is_cpu,
            .driver_version = text(DRIVER_VERSION),
            .limits = limits(),
            .has_addresses = false};
}

}  // namespace muster::opencl

#include "drivers/vulkan/vulkan_driver.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "drivers/vulkan/device.hpp"
#include "hal/diagnosis.hpp"
#include "sys/gpu_cards.hpp"
#include "sys/library_files.hpp"
#include "sys/shared_library.hpp"

namespace muster::vulkan {
namespace {

using hal::Problem;

constexpr auto install_a_driver =
    "Install your GPU's graphics driver: mesa-vulkan-drivers for AMD and Intel, or NVIDIA's own.";

class Driver final : public hal::Driver, public hal::PluginHost {
public:
    std::string_view name() const override { return "vulkan"; }

    std::vector<hal::DeviceInfo> enumerate() override {
        const VkInstance instance = start();
        if (instance == VK_NULL_HANDLE) return {};
        std::vector<hal::DeviceInfo> devices;
        // Where no driver has a device, the loader fails this call.
        for (const VkPhysicalDevice id : query_list<VkPhysicalDevice>([&](std::uint32_t* count, VkPhysicalDevice* ids) {
                 if (vk_.EnumeratePhysicalDevices(instance, count, ids) < 0) *count = 0;
             }))
            add(id, devices);
        if (std::ranges::all_of(devices, &hal::DeviceInfo::is_host_processor)) explain_no_gpu(devices.empty());
        if (!devices.empty() && !file_number(compiler_path())) {
            refuse(Problem::compiler_missing, compiler_path() + ", the shader compiler, was not found",
                   "Ship it beside libmuster.so.");
        }
        return devices;
    }

    std::string trial_kernel() const override {
        return R"(#extension GL_EXT_buffer_reference : require
layout(local_size_x = 1) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Number { int value; };
layout(binding = 0) uniform Launch { Number number; int value; };
void main() { number.value = value; })";
    }

    void diagnose(hal::Diagnosis& diagnosis) override { diagnosis = diagnosis_; }

    /// Other libraries' contexts cannot be seen.
    bool has_context(const hal::DeviceInfo& device) override { return found_.at(device.ordinal).was_opened; }

    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& device) override {
        Found& found = found_.at(device.ordinal);
        auto opened = std::make_unique<Device>(found.description.value(), device);
        found.was_opened = true;
        return opened;
    }

private:
    struct Found {
        std::optional<Description> description;
        std::atomic<bool> was_opened = false;
    };

    VkInstance refuse(Problem problem, std::string reason, std::string advice) {
        diagnosis_.problem = problem;
        diagnosis_.reason = std::move(reason);
        diagnosis_.advice = std::move(advice);
        return VK_NULL_HANDLE;
    }

    VkInstance start() {
        const SharedLibrary loader = SharedLibrary::open("libvulkan.so.1");
        const std::string path = loader.path();
        diagnosis_.libraries.push_back({"libvulkan", {loader ? "libvulkan.so.1" : loader.error()}, path});
        if (loader.is_broken())
            return refuse(Problem::driver_error, loader.complaint(), SharedLibrary::advice_if_broken);
        PFN_vkGetInstanceProcAddr find = nullptr;
        if (!loader.bind(find, "vkGetInstanceProcAddr")) {
            return refuse(
                Problem::library_missing, "libvulkan.so.1, the Vulkan loader, was not found",
                "To use Vulkan, install the loader (libvulkan1 on Debian and Ubuntu) and your GPU's graphics driver.");
        }
        const VkApplicationInfo application{
            .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Muster", .apiVersion = VK_API_VERSION_1_2};
        const VkInstanceCreateInfo wanted{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                          .pApplicationInfo = &application};
        VkInstance instance = VK_NULL_HANDLE;
        const VkResult result =
            reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(&wanted, nullptr, &instance);
        if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
            return refuse(Problem::no_devices, fmt::format("the loader {} found no Vulkan driver", path),
                          install_a_driver);
        if (result != VK_SUCCESS) {
            return refuse(Problem::driver_error,
                          fmt::format("vkCreateInstance in {} failed with {}", path, result_text(result)),
                          "Run vulkaninfo, and reinstall the driver or the layer that it fails on.");
        }
        const char* missing = vk_.bind(find, instance);
        if (missing == nullptr) return instance;
        return refuse(Problem::version_mismatch, fmt::format("{} has no {}", path, missing),
                      "Install a loader and a driver for Vulkan 1.2 or later.");
    }

    /// A device that is left out keeps its number, so that the others' keys do not depend on its health.
    void add(VkPhysicalDevice id, std::vector<hal::DeviceInfo>& devices) {
        const auto ordinal = static_cast<int>(found_.size());
        try {
            const Description& description = found_.emplace_back().description.emplace(vk_, id);
            const std::string& version = devices.emplace_back(description.info(ordinal)).driver_version;
            if (diagnosis_.version.find(version) == std::string::npos)
                diagnosis_.version += (diagnosis_.version.empty() ? "" : ", ") + version;
        } catch (const Error& error) {
            VkPhysicalDeviceProperties properties{};
            vk_.GetPhysicalDeviceProperties(id, &properties);
            warn(fmt::format("vulkan:{} ({}) is left out: {}", ordinal, properties.deviceName, error.what()));
        }
    }

    void warn(const std::string& warning) {
        log(LogLevel::warning, warning);
        diagnosis_.warnings.push_back(warning);
    }

    void explain_no_gpu(bool has_no_device) {
        const std::optional<std::string> denied = denied_render_node("");
        const bool is_too_old = !diagnosis_.warnings.empty();
        const std::string reason = denied          ? fmt::format("this user may not open {}", *denied)
                                   : is_too_old    ? diagnosis_.warnings.front()
                                   : has_no_device ? "no Vulkan driver has a device"
                                                   : "there is only a software renderer, which auto leaves out";
        const char* advice = denied       ? "Join the group that owns it, usually render or video, and log in again."
                             : is_too_old ? "Update the graphics driver."
                                          : install_a_driver;
        if (has_no_device) {
            refuse(is_too_old && !denied ? Problem::version_mismatch : Problem::no_devices, reason, advice);
        } else if (denied) {
            warn(fmt::format("{}. {}", reason, advice));
        } else if (!is_too_old) {
            diagnosis_.warnings.push_back(fmt::format("{}. {}", reason, advice));
        }
    }

    Api vk_;
    hal::Diagnosis diagnosis_;
    std::deque<Found> found_;  // by ordinal
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver() { return std::make_unique<Driver>(); }

}  // namespace muster::vulkan

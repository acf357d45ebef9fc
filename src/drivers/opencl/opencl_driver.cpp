#include "drivers/opencl/opencl_driver.hpp"

#include <atomic>
#include <deque>

#include "base/error.hpp"
#include "base/log.hpp"
#include "drivers/opencl/description.hpp"
#include "drivers/opencl/device.hpp"
#include "hal/diagnosis.hpp"

namespace muster::opencl {
namespace {

using hal::Problem;

constexpr auto install_a_driver =
    "Install your GPU's OpenCL driver, such as intel-opencl-icd or mesa-opencl-icd; the loader finds it through a file "
    "in /etc/OpenCL/vendors.";

/// What `query(capacity, items, count)` lists.
template <class Item, class Query>
Status list(std::vector<Item>& items, const Query& query) {
    Uint count = 0;
    if (const Status status = query(0, nullptr, &count); status != SUCCESS || count == 0) return status;
    items.resize(count);
    const Status status = query(count, items.data(), nullptr);
    if (status != SUCCESS) items.clear();
    return status;
}

class Driver final : public hal::Driver {
public:
    std::string_view name() const override { return "opencl"; }

    std::vector<hal::DeviceInfo> enumerate() override {
        std::vector<hal::DeviceInfo> devices;
        for (const PlatformId platform : load() ? platforms() : std::vector<PlatformId>{}) add(platform, devices);
        if (devices.empty() && diagnosis_.problem == Problem::none) explain_no_devices();
        return devices;
    }

    void diagnose(hal::Diagnosis& diagnosis) override { diagnosis = diagnosis_; }

    /// Other libraries' contexts cannot be seen.
    bool has_context(const hal::DeviceInfo& device) override { return found_.at(device.ordinal).was_opened; }

    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& device) override {
        Found& found = found_.at(device.ordinal);
        auto opened = std::make_unique<Device>(cl_, found.id, device);
        found.was_opened = true;
        return opened;
    }

private:
    struct Found {
        DeviceId id = nullptr;
        std::atomic<bool> was_opened = false;
    };

    bool refuse(Problem problem, std::string reason, std::string advice) {
        diagnosis_.problem = problem;
        diagnosis_.reason = std::move(reason);
        diagnosis_.advice = std::move(advice);
        return false;
    }

    void warn(const std::string& warning) {
        log(LogLevel::warning, warning);
        diagnosis_.warnings.push_back(warning);
    }

    bool load() {
        hal::LibrarySearch& search = diagnosis_.libraries.emplace_back(hal::LibrarySearch{"libOpenCL"});
        SharedLibrary library;
        for (const char* name : {"libOpenCL.so.1", "libOpenCL.so"}) {
            library = SharedLibrary::open(name);
            search.tried.push_back(library ? name : library.error());
            if (library) break;
        }
        if (!library) {
            return refuse(Problem::library_missing, "libOpenCL.so.1, the OpenCL loader, was not found",
                          "To use OpenCL, install the loader (ocl-icd-libopencl1 on Debian and Ubuntu) and your GPU's "
                          "OpenCL driver.");
        }
        search.path = library.path();
        const char* missing = cl_.bind(library);
        return missing == nullptr ||
               refuse(Problem::version_mismatch, fmt::format("{} has no {}", search.path, missing),
                      "Install a loader for OpenCL 1.2 or later, and take older ones out of LD_LIBRARY_PATH.");
    }

    std::vector<PlatformId> platforms() {
        std::vector<PlatformId> all;
        const Status status = list(all, cl_.GetPlatformIDs);
        const std::string& loader = diagnosis_.libraries.front().path;
        if (status != SUCCESS && status != PLATFORM_NOT_FOUND_KHR) {
            refuse(Problem::driver_error,
                   fmt::format("clGetPlatformIDs in {} failed with {}", loader, status_text(status)),
                   "Run clinfo, and reinstall the OpenCL driver that it fails on.");
        } else if (all.empty()) {
            refuse(Problem::no_devices, fmt::format("the loader {} found no OpenCL driver", loader), install_a_driver);
        }
        return all;
    }

    /// A device that is left out keeps its number, so that the others' keys do not depend on its health.
    void add(PlatformId platform, std::vector<hal::DeviceInfo>& devices) {
        const auto text = [&](Uint question) {
            return query_text([&](auto... answer) { return cl_.GetPlatformInfo(platform, question, answer...); });
        };
        diagnosis_.version += fmt::format("{}{} ({})", diagnosis_.version.empty() ? "" : ", ", text(PLATFORM_NAME),
                                          text(PLATFORM_VERSION));

        std::vector<DeviceId> ids;
        const Status status =
            list(ids, [&](auto... answer) { return cl_.GetDeviceIDs(platform, DEVICE_TYPE_ALL, answer...); });
        if (status != SUCCESS && status != DEVICE_NOT_FOUND)
            warn(fmt::format("the OpenCL platform {} is left out: {}", text(PLATFORM_NAME), status_text(status)));
        for (const DeviceId id : ids) {
            const Description description(cl_, id);
            const auto ordinal = static_cast<int>(found_.size());
            found_.emplace_back().id = id;
            try {
                devices.push_back(description.info(ordinal));
            } catch (const Error& error) {
                warn(fmt::format("opencl:{} ({}) is left out: {}", ordinal, description.text(DEVICE_NAME),
                                 error.what()));
            }
        }
    }

    void explain_no_devices() {
        if (diagnosis_.warnings.empty()) {
            refuse(Problem::no_devices, fmt::format("{} has no devices", diagnosis_.version),
                   "Check that the driver is for this GPU, and that this user may open /dev/dri/renderD* (the groups "
                   "render and video).");
            return;
        }
        const bool lacks_compiler =
            !found_.empty() && Description(cl_, found_.front().id).value<Uint>(DEVICE_COMPILER_AVAILABLE) == 0U;
        refuse(lacks_compiler ? Problem::compiler_missing : Problem::driver_error, diagnosis_.warnings.front(),
               lacks_compiler ? "Install the compiler package of this OpenCL driver." : install_a_driver);
    }

    Api cl_;
    hal::Diagnosis diagnosis_;
    std::deque<Found> found_;  // by ordinal
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver() { return std::make_unique<Driver>(); }

}  // namespace muster::opencl

#include "drivers/opencl/opencl_driver.hpp"

#include <atomic>
#include <deque>
#include <map>

#include "base/error.hpp"
#include "base/log.hpp"
#include "drivers/opencl/description.hpp"
#include "drivers/opencl/device.hpp"
#include "drivers/opencl/icd.hpp"
#include "hal/diagnosis.hpp"

namespace muster::opencl {
namespace {

using hal::Problem;

constexpr auto install_a_driver =
    "Install your GPU's OpenCL driver, such as intel-opencl-icd or mesa-opencl-icd; the loader finds it through a file "
    "in /etc/OpenCL/vendors.";

class Driver final : public hal::Driver, public hal::PluginHost {
public:
    std::string_view name() const override { return "opencl"; }

    std::vector<hal::DeviceInfo> enumerate() override {
        if (!load()) return {};
        platforms_ = failures_.empty() ? platforms_of_loader() : platforms_of_good_icds();
        note_broken_icds();
        std::vector<hal::DeviceInfo> devices;
        for (const Platform& platform : platforms_) add(platform, devices);
        if (devices.empty() && diagnosis_.problem == Problem::none) explain_no_devices();
        if (devices.empty()) return devices;
        for (const auto& [icd, failure] : failures_) warn(fmt::format("{}. {}", failure.reason, failure.advice));
        return devices;
    }

    void leave_out(const std::string& icd, const hal::Diagnosis& why) override { failures_.emplace(icd, why); }

    void try_plugins(FunctionRef<void(const std::string&)> announce) override {
        if (!Driver().load()) return;
        for (const std::string& icd : installed_icds()) {
            if (failures_.contains(icd)) continue;
            announce(icd);
            Driver alone;
            std::vector<hal::DeviceInfo> devices;
            for (const Platform& platform : platforms_of_icd(icd)) alone.add(platform, devices);
        }
    }

    std::string trial_kernel() const override {
        return "kernel void trial(global long* x, long offset, long value) { x[offset] = value; }";
    }

    void diagnose(hal::Diagnosis& diagnosis) override { diagnosis = diagnosis_; }

    /// Other libraries' contexts cannot be seen.
    bool has_context(const hal::DeviceInfo& device) override { return found_.at(device.ordinal).was_opened; }

    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& device) override {
        Found& found = found_.at(device.ordinal);
        auto opened = std::make_unique<Device>(*found.cl, found.id, device);
        found.was_opened = true;
        return opened;
    }

private:
    struct Found {
        const Api* cl = nullptr;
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
            if (library || library.is_broken()) break;
        }
        if (library.is_broken())
            return refuse(Problem::driver_error, library.complaint(), SharedLibrary::advice_if_broken);
        if (!library) {
            return refuse(Problem::library_missing, "libOpenCL.so.1, the OpenCL loader, was not found",
                          "To use OpenCL, install the loader (ocl-icd-libopencl1 on Debian and Ubuntu) and your GPU's "
                          "OpenCL driver.");
        }
        search.path = library.path();
        const char* missing = loader_.bind(library);
        return missing == nullptr ||
               refuse(Problem::version_mismatch, fmt::format("{} has no {}", search.path, missing),
                      "Install a loader for OpenCL 1.2 or later, and take older ones out of LD_LIBRARY_PATH.");
    }

    std::vector<Platform> platforms_of_loader() {
        std::vector<PlatformId> ids;
        const Status status = query_list(ids, loader_.GetPlatformIDs);
        if (status != SUCCESS && status != PLATFORM_NOT_FOUND_KHR) {
            refuse(Problem::driver_error,
                   fmt::format("clGetPlatformIDs in {} failed with {}", diagnosis_.libraries.front().path,
                               status_text(status)),
                   "Run clinfo, and reinstall the OpenCL driver that it fails on.");
        }
        std::vector<Platform> platforms;
        platforms.reserve(ids.size());
        for (const PlatformId id : ids) platforms.push_back({loader_, id});
        return platforms;
    }

    std::vector<Platform> platforms_of_good_icds() const {
        std::vector<Platform> platforms;
        for (const std::string& icd : installed_icds()) {
            if (failures_.contains(icd)) continue;
            for (const Platform& platform : platforms_of_icd(icd)) platforms.push_back(platform);
        }
        sort_as_the_loader_does(platforms);
        return platforms;
    }

    /// The loader passes over these in silence.
    void note_broken_icds() {
        for (const std::string& icd : installed_icds()) {
            if (failures_.contains(icd)) continue;
            const SharedLibrary library = SharedLibrary::open_lazily(icd);
            if (library.is_broken())
                leave_out(icd, {Problem::driver_error, library.complaint(), SharedLibrary::advice_if_broken});
        }
    }

    /// A device that is left out keeps its number, so that the others' keys do not depend on its health.
    void add(const Platform& platform, std::vector<hal::DeviceInfo>& devices) {
        const Api& cl = platform.cl;
        const auto text = [&](Uint question) {
            return query_text([&](auto... answer) { return cl.GetPlatformInfo(platform.id, question, answer...); });
        };
        diagnosis_.version += fmt::format("{}{} ({})", diagnosis_.version.empty() ? "" : ", ", text(PLATFORM_NAME),
                                          text(PLATFORM_VERSION));

        std::vector<DeviceId> ids;
        const Status status =
            query_list(ids, [&](auto... answer) { return cl.GetDeviceIDs(platform.id, DEVICE_TYPE_ALL, answer...); });
        if (status != SUCCESS && status != DEVICE_NOT_FOUND)
            warn(fmt::format("the OpenCL platform {} is left out: {}", text(PLATFORM_NAME), status_text(status)));
        for (const DeviceId id : ids) {
            const Description description(cl, id);
            const auto ordinal = static_cast<int>(found_.size());
            Found& found = found_.emplace_back();
            found.cl = &cl;
            found.id = id;
            try {
                devices.push_back(description.info(ordinal));
            } catch (const Error& error) {
                warn(fmt::format("opencl:{} ({}) is left out: {}", ordinal, description.text(DEVICE_NAME),
                                 error.what()));
            }
        }
    }

    void explain_no_devices() {
        if (!failures_.empty()) {
            const hal::Diagnosis& first = failures_.begin()->second;
            refuse(first.problem, first.reason, first.advice);
            for (const auto& [icd, failure] : failures_) {
                if (&failure != &first) diagnosis_.reason += "; " + failure.reason;
            }
            return;
        }
        if (platforms_.empty()) {
            const std::string& loader = diagnosis_.libraries.front().path;
            refuse(Problem::no_devices, fmt::format("the loader {} found no OpenCL driver", loader), install_a_driver);
            return;
        }
        if (diagnosis_.warnings.empty()) {
            refuse(Problem::no_devices, fmt::format("{} has no devices", diagnosis_.version),
                   "Check that the driver is for this GPU, and that this user may open /dev/dri/renderD* (the groups "
                   "render and video).");
            return;
        }
        const bool lacks_compiler =
            !found_.empty() &&
            Description(*found_.front().cl, found_.front().id).value<Uint>(DEVICE_COMPILER_AVAILABLE) == 0U;
        refuse(lacks_compiler ? Problem::compiler_missing : Problem::driver_error, diagnosis_.warnings.front(),
               lacks_compiler ? "Install the compiler package of this OpenCL driver." : install_a_driver);
    }

    Api loader_;
    std::vector<Platform> platforms_;
    std::map<std::string, hal::Diagnosis> failures_;  // by ICD
    hal::Diagnosis diagnosis_;
    std::deque<Found> found_;  // by ordinal
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver() { return std::make_unique<Driver>(); }

}  // namespace muster::opencl

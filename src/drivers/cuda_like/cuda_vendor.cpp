#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "drivers/cuda_like/graphs/profiler.hpp"
#include "drivers/cuda_like/libraries/search.hpp"
#include "drivers/cuda_like/libraries/stack.hpp"
#include "drivers/cuda_like/symbols.hpp"
#include "drivers/cuda_like/vendor.hpp"
#include "hal/device_info.hpp"
#include "sys/gpu_cards.hpp"
#include "sys/library_files.hpp"

namespace muster::cuda_like {
namespace {

using hal::Problem;

constexpr int oldest_driver = 12000;
constexpr int any_driver = 99000;
constexpr int oldest_capability_of_cuda_13 = 75;

bool find_driver(Search& search, const Places& places) {
    return search.try_everywhere(cuda_driver_folders(places), {"libcuda.so.1"});
}

/// For callers that need no device. The driver, if there is one, limits the choice without being initialised.
Stack& stack_without_devices() {
    const Places places = Places::of_this_process();
    Search driver("libcuda");
    Api api;
    int version = 0;
    if (find_driver(driver, places)) {
        Binder binder(driver.library());
        visit_cuda_symbols(api, binder);
    }
    if (!api.version || api.version(&version) != 0 || version < oldest_driver) version = any_driver;
    return Stack::of_process(places, majors_for_driver(version));
}

class Cuda final : public Vendor {
public:
    explicit Cuda(std::optional<Places> places) : Vendor("cuda", "CUDA", cuda_attributes), places_(std::move(places)) {}

    int initialize() override {
        if (!places_) places_ = Places::of_this_process();
        if (!find_driver(driver_, *places_)) {
            throw driver_.unusable(
                {Problem::library_missing, "NVIDIA's driver library, libcuda.so.1, was not found",
                 "If the machine has an NVIDIA card, install its driver. Start a container with '--gpus all'."});
        }
        Binder binder(driver_.library());
        visit_cuda_symbols(api, binder);
        if (api.version) check(api.version(&version_number_), api.version.name);
        if (version_number_ > 0) version = fmt::format("{}.{}", version_number_ / 1000, version_number_ % 1000 / 10);
        driver_.record().version = version;
        if (!binder.missing().empty() || version_number_ < oldest_driver) {
            const bool is_old = version_number_ > 0 && version_number_ < oldest_driver;
            throw Unusable{Problem::version_mismatch,
                           is_old
                               ? fmt::format("{} supports only CUDA {}, and Muster needs 12", driver_.path(), version)
                               : fmt::format("{} lacks {}", driver_.path(), binder.missing()),
                           "Upgrade NVIDIA's driver to release 525 or later."};
        }
        check(api.init(0), api.init.name);
        note_initialized();
        int count = 0;
        check(api.device_count(&count), api.device_count.name);
        if (count == 0) check(results::no_device, api.device_count.name);
        return count;
    }

    void identify(hal::DeviceInfo& device) const override {
        int major = 0, minor = 0;
        ask(api.device_attribute, &major, cuda_capability_major, device.ordinal);
        ask(api.device_attribute, &minor, cuda_capability_minor, device.ordinal);
        device.architecture = fmt::format("sm_{}{}", major, minor);
        device.pci_vendor = nvidia_pci_vendor;
        using enum hal::TensorCores;
        device.tensor_cores = major >= 8 ? mma : major == 7 ? in_library : none;

        Uuid uuid{};
        if (api.device_uuid && api.device_uuid(&uuid, device.ordinal) == 0) device.uuid = hal::uuid_text(uuid);
    }

    void load_compiler(const std::vector<hal::DeviceInfo>& devices) override {
        const bool has_old_card = std::any_of(devices.begin(), devices.end(), [](const hal::DeviceInfo& device) {
            return capability_of(*device.architecture) < oldest_capability_of_cuda_13;
        });
        const std::vector<int> allowed = majors_for_driver(version_number_);
        stack = &Stack::of_process(*places_, allowed, has_old_card ? std::vector{12} : std::vector<int>{});

        const Stack::Loaded nvrtc = stack->load("nvrtc");
        const std::string install = "pip install " + wheel("cuda-nvrtc", has_old_card ? 12 : allowed.front());
        if (nvrtc.library ? stack->major() > version_number_ / 1000 : !stack->too_new().empty()) {
            throw Unusable{
                Problem::version_mismatch,
                fmt::format("{} needs a newer driver than {}, which supports CUDA {}",
                            nvrtc.library ? nvrtc.library.path() : stack->too_new(), driver_.path(), version),
                fmt::format("Upgrade NVIDIA's driver, or install the NVRTC that suits it: {}", install)};
        }
        const std::string advice = "Install NVRTC, which compiles Muster's kernels: " + install;
        if (!nvrtc.library) throw Unusable{Problem::compiler_missing, nvrtc.failure, advice};
        compiler = std::make_unique<Compiler>(Compiler::Kind::nvrtc, nvrtc.library);
        if (stack->has_builtins()) return;
        try {
            const std::string& architecture = *devices.back().architecture;
            if (compiler->objection_to(architecture).empty()) compiler->compile("", architecture);
        } catch (const Error&) {
            throw Unusable{Problem::compiler_missing,
                           fmt::format("{} cannot compile without its libnvrtc-builtins", nvrtc.library.path()),
                           advice};
        }
    }

    SharedLibrary load_blas() override {
        const Stack::Loaded loaded = stack->load("cublasLt");
        if (!loaded.library) fail(ErrorCode::unsupported, "{}", loaded.failure);
        if (const auto found = conflict()) fail(ErrorCode::unsupported, "{}", found->reason);
        return loaded.library;
    }

    void begin_work() override {
        auto bound = std::make_shared<GraphApi>();
        Binder binder(driver_.library());
        visit_graph_symbols(*bound, binder);
        missing_for_graphs_ = binder.missing();
        if (missing_for_graphs_.empty()) graphs = std::move(bound);
        Profiler::install(shared_from_this());
    }

    std::optional<Unusable> conflict() const override {
        return disabling_conflict(stack != nullptr ? stack->own_files() : std::vector<std::string>());
    }

    void report(hal::Diagnosis& diagnosis) override {
        diagnosis.libraries.push_back(driver_.record());
        if (!missing_for_graphs_.empty()) {
            diagnosis.warnings.push_back(
                fmt::format("{} lacks {}, so programs run without CUDA graphs", driver_.path(), missing_for_graphs_));
        }
        if (stack == nullptr) return;
        if (const std::string failure = compiler ? stack->look_for("cublas") : ""; !failure.empty()) {
            diagnosis.warnings.push_back(
                fmt::format("{}, so matmuls use Muster's own kernels; for cuBLAS's: pip install {}", failure,
                            wheel("cublas", stack->major())));
        }
        for (hal::LibrarySearch& search : stack->searches()) diagnosis.libraries.push_back(std::move(search));
    }

private:
    void check(Result result, const char* call) const {
        const std::string& path = driver_.path();
        const std::string failure = fmt::format("{} in {} failed: {}", call, path, describe(result));
        switch (result) {
            case 0: return;
            case results::stub_library:
                throw Unusable{Problem::link_only_stub,
                               fmt::format("{} is the toolkit's link-only stub, not a driver", path),
                               fmt::format("Take {} out of LD_LIBRARY_PATH and the loader's configuration, or remove "
                                           "the link to the stub, so that the driver's libcuda.so.1 is found.",
                                           folder_part(path))};
            case results::insufficient_driver:
            case results::driver_mismatch:
                throw Unusable{Problem::version_mismatch, failure,
                               "Reboot if the driver has been upgraded. Otherwise remove this copy of the library, so "
                               "that the one installed with the kernel module is found."};
            case results::compatibility_unsupported:
                throw Unusable{Problem::version_mismatch, failure,
                               "Uninstall the cuda-compat package, or upgrade the machine's driver to match it."};
            case results::no_device:
            case results::invalid_device: {
                const std::string mask = mask_in("CUDA_VISIBLE_DEVICES");
                throw Unusable{Problem::no_devices, fmt::format("{} finds no device{}", path, mask),
                               mask.empty()
                                   ? "See whether nvidia-smi lists the card. Start a container with '--gpus all'."
                                   : "Unset CUDA_VISIBLE_DEVICES, or have it name each card that you want once."};
            }
            case results::not_initialized: throw forked();  // by another library, as cuInit reports it in a child
            case results::system_not_ready:
                throw Unusable{Problem::driver_error, failure, "Start the nvidia-fabricmanager service."};
            default:
                throw Unusable{Problem::driver_error, failure,
                               "Run nvidia-smi and read the kernel's log (dmesg). After a suspend, reload the module "
                               "nvidia_uvm or reboot."};
        }
    }

    std::optional<Places> places_;
    Search driver_{"libcuda"};
    int version_number_ = 0;
    std::string missing_for_graphs_;
};

}  // namespace

std::unique_ptr<hal::Driver> make_cuda_driver() { return make_driver(std::make_shared<Cuda>(std::nullopt)); }
std::unique_ptr<hal::Driver> make_cuda_driver(const Places& places) {
    return make_driver(std::make_shared<Cuda>(places));
}

std::unique_ptr<Compiler> nvrtc_compiler() {
    const SharedLibrary library = stack_without_devices().load("nvrtc").library;
    return library ? std::make_unique<Compiler>(Compiler::Kind::nvrtc, library) : nullptr;
}

void* load_cuda_library(std::string_view name) {
    const std::vector<std::string> families = Stack::families_of(name);
    Stack& stack = stack_without_devices();
    const Stack::Loaded loaded = stack.load(name);
    if (!loaded.library) fail(ErrorCode::device_unavailable, "cannot load {}: {}", name, loaded.failure);
    if (const auto conflict = disabling_conflict(stack.own_files(), families)) {
        fail(ErrorCode::device_unavailable, "cannot use {}: {}. {}", name, conflict->reason, conflict->advice);
    }
    return loaded.library.handle();
}

}  // namespace muster::cuda_like

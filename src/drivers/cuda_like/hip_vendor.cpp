#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "drivers/cuda_like/libraries/search.hpp"
#include "drivers/cuda_like/symbols.hpp"
#include "drivers/cuda_like/vendor.hpp"
#include "sys/gpu_cards.hpp"
#include "sys/library_files.hpp"
#include "sys/system_files.hpp"

namespace muster::cuda_like {
namespace {

using hal::Problem;

bool find_runtime(Search& search, const Places& places) {
    const std::vector<std::string> names{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
    for (const std::string& name : names) search.try_loaded(name);
    // The environment's runtime comes before the system's, or a PyTorch that is imported later would load a second.
    if (std::ranges::none_of(names, is_on_library_path)) {
        const Folders environment = hip_folders(places, Origin::environment);
        for (const std::string& name : names) search.try_folders(environment, name);
        search.try_folders(environment, "libamdhip64.so");
    }
    return search.try_everywhere(hip_folders(places), names);
}

Folders folders_beside(const Search& runtime) {
    return {folder_part(runtime.path()), folder_part(resolved_path(runtime.path()))};
}

/// hiprtc began as part of the runtime, and left it in ROCm 7. One of another major version is of another stack.
SharedLibrary find_compiler(Search& search, const Search& runtime) {
    const std::string file = resolved_path(runtime.path());
    const Folders beside = folders_beside(runtime);
    const std::string_view prefix = "libamdhip64.so.";
    const auto major =
        name_part(file).starts_with(prefix) ? leading_integer(name_part(file).substr(prefix.size())) : std::nullopt;
    if (major) {
        const std::string name = fmt::format("libhiprtc.so.{}", *major);
        if (!search.try_loaded(name) && !search.try_folders(beside, name)) search.try_open(name);
    } else {
        search.try_folders(beside, "libhiprtc.so");  // as PyTorch's wheels name both
    }
    if (runtime.library().symbol("hiprtcCompileProgram") != nullptr) search.try_open(runtime.path());
    return search.library();
}

class Hip final : public Vendor {
public:
    explicit Hip(std::optional<Places> places) : Vendor("hip", "HIP", hip_attributes), places_(std::move(places)) {}

    int initialize() override {
        if (!find_runtime(runtime_, places_ ? *places_ : Places::of_this_process())) {
            throw runtime_.unusable(
                {Problem::library_missing, "AMD's HIP runtime, libamdhip64, was not found",
                 "If the machine has an AMD card, install ROCm's HIP runtime, or set ROCM_PATH to where it is."});
        }
        Binder binder(runtime_.library());
        visit_hip_symbols(api, binder);
        const bool has_properties = api.properties_before_6 || api.properties_since_6;
        if (!binder.missing().empty() || !has_properties) {
            throw Unusable{Problem::version_mismatch,
                           fmt::format("{} lacks {}", runtime_.path(),
                                       has_properties ? binder.missing() : "hipGetDeviceProperties"),
                           "Install ROCm 5.2 or later."};
        }
        // Otherwise some releases abort the process when a kernel faults. With it, the next call returns the error.
        ::setenv("HIP_SKIP_ABORT_ON_GPU_ERROR", "1", 0);
        check(api.init(0), api.init.name);
        note_initialized();
        if (api.version(&version_number_) == 0) {
            version = fmt::format("{}.{}.{}", version_number_ / 10'000'000, version_number_ / 100'000 % 100,
                                  version_number_ % 100'000);
            runtime_.record().version = version;
        }
        int count = 0;
        check(api.device_count(&count), api.device_count.name);
        if (count == 0) check(results::no_device, api.device_count.name);
        return count;
    }

    /// HIP's UUIDs are left out: every card without a serial number has the same one.
    void identify(hal::DeviceInfo& device) const override {
        HipProperties properties;
        const bool is_new = static_cast<bool>(api.properties_since_6);
        ask(is_new ? api.properties_since_6 : api.properties_before_6, &properties, device.ordinal);
        const std::string_view architecture = properties.bytes.data() + (is_new ? HipProperties::architecture_since_6
                                                                                : HipProperties::architecture_before_6);
        if (!architecture.starts_with("gfx")) fail(ErrorCode::device_error, "HIP does not name its architecture");

        // An older hiprtc crashes on these, rather than refusing them.
        constexpr int rocm_5_4 = 50'400'000;
        if (version_number_ < rocm_5_4 && (architecture.starts_with("gfx11") || architecture.starts_with("gfx12"))) {
            fail(ErrorCode::unsupported, "HIP {} is older than this card, a {}; install a current ROCm", version,
                 architecture);
        }
        device.architecture = architecture;
        device.pci_vendor = amd_pci_vendor;
        // CDNA from its second generation on, and RDNA from its third.
        for (const char* family : {"gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"}) {
            if (architecture.starts_with(family)) device.tensor_cores = hal::TensorCores::in_library;
        }
    }

    void load_compiler(const std::vector<hal::DeviceInfo>&) override {
        const SharedLibrary library = find_compiler(hiprtc_.emplace("libhiprtc"), runtime_);
        if (!library) {
            throw Unusable{
                Problem::compiler_missing,
                hiprtc_->failure("the run-time compiler, libhiprtc, is not installed with " + runtime_.path()),
                "Install hiprtc, which compiles Muster's kernels, from the same release of ROCm."};
        }
        compiler = std::make_unique<Compiler>(Compiler::Kind::hiprtc, library);
    }

    /// Only the one of the runtime's own release. Before ROCm 6 it had other numbers.
    SharedLibrary load_blas() override {
        const int major = version_number_ / 10'000'000;
        if (major < 6) fail(ErrorCode::unsupported, "it needs ROCm 6 or later");
        const std::string file = major == 6 ? "libhipblaslt.so.0" : "libhipblaslt.so.1";
        Search search("libhipblaslt");
        if (!search.try_loaded(file) && !search.try_folders(folders_beside(runtime_), file) &&
            !search.try_folders(folders_beside(runtime_), "libhipblaslt.so"))
            fail(ErrorCode::unsupported, "{}", search.failure(file + " is not installed with " + runtime_.path()));
        return search.library();
    }

    void report(hal::Diagnosis& diagnosis) override {
        diagnosis.libraries.push_back(runtime_.record());
        if (hiprtc_) diagnosis.libraries.push_back(hiprtc_->record());
    }

private:
    void check(Result result, const char* call) const {
        if (result == 0) return;
        if (api.take_last_error) api.take_last_error();
        if (result == results::no_device || result == results::invalid_device) {
            // HIP obeys all three.
            const std::string masks =
                mask_in("HIP_VISIBLE_DEVICES") + mask_in("ROCR_VISIBLE_DEVICES") + mask_in("CUDA_VISIBLE_DEVICES");
            throw Unusable{Problem::no_devices, fmt::format("{} finds no device{}", runtime_.path(), masks),
                           masks.empty() ? "If the machine has an AMD card, join the groups 'render' and 'video', and "
                                           "give a container /dev/kfd and /dev/dri."
                                         : "Unset that variable, or have it name the cards that you want."};
        }
        const std::string failure = fmt::format("{} in {} failed: {}", call, runtime_.path(), describe(result));
        if (result == results::insufficient_driver) {
            throw Unusable{Problem::version_mismatch, failure, "Install the amdgpu driver of this release of ROCm."};
        }
        throw Unusable{Problem::driver_error, failure, "Run rocminfo, and read the kernel's log (dmesg)."};
    }

    std::optional<Places> places_;
    Search runtime_{"libamdhip64"};
    std::optional<Search> hiprtc_;
    int version_number_ = 0;
};

}  // namespace

std::unique_ptr<hal::Driver> make_hip_driver() { return make_driver(std::make_shared<Hip>(std::nullopt)); }
std::unique_ptr<hal::Driver> make_hip_driver(const Places& places) {
    return make_driver(std::make_shared<Hip>(places));
}

std::unique_ptr<Compiler> hiprtc_compiler() {
    Search runtime("libamdhip64"), hiprtc("libhiprtc");
    if (!find_runtime(runtime, Places::of_this_process()) || !find_compiler(hiprtc, runtime)) return nullptr;
    return std::make_unique<Compiler>(Compiler::Kind::hiprtc, hiprtc.library());
}

}  // namespace muster::cuda_like

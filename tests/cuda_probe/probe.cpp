// cuda_probe cuda|hip ROOT [STEP...]: loads a driver as if ROOT were the whole machine, and prints what it finds as
// lines of a name, a tab and a value. Muster is taken to be in ROOT/site-packages/muster/lib, and conda in ROOT/conda.
//
// The steps run in order: "list" enumerates, "use" compiles and asks for the vendor's product on the first device,
// "fork" goes on in a child, a path is loaded as another package would load it, and any other word is a CUDA library.

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "base/error.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "drivers/cuda_like/vendor.hpp"
#include "hal/launch.hpp"
#include "sys/library_files.hpp"

using namespace muster;

namespace {

void say(std::string_view name, const auto& value) { fmt::print("{}\t{}\n", name, value); }

void use(hal::Driver& driver, const hal::DeviceInfo& info) {
    const auto device = driver.open(info);
    const auto queue = device->create_queue();
    device->load(device->compile(R"(extern "C" __global__ void nothing(int) {})", "nothing"), "nothing");
    say("identity", device->compiler_identity());
    say("has_product", device->vendor_gemm({DType::f32, 1, 4, 4, 4, {false, 4}, {false, 4}}).kernel != nullptr);
    say("has_graphs", queue->native_graphs() != nullptr);
    say("has_free_memory", device->free_memory().has_value());
}

void describe(hal::Driver& driver) {
    constexpr const char* problems[] = {
        "none",         "library_missing", "link_only_stub", "version_mismatch", "compiler_missing", "library_conflict",
        "driver_error", "no_devices",      "disabled",       "crashed",          "timed_out",        "forked"};
    hal::Diagnosis diagnosis;
    driver.diagnose(diagnosis);
    say("problem", problems[static_cast<int>(diagnosis.problem)]);
    say("reason", diagnosis.reason);
    say("advice", diagnosis.advice);
    for (const std::string& warning : diagnosis.warnings) say("warning", warning);
    for (const hal::LibrarySearch& search : diagnosis.libraries) {
        say(search.family, search.path);
        for (const std::string& attempt : search.tried) say(search.family + " tried", attempt);
        for (const std::string& path : search.shadowed) say(search.family + " shadowed", path);
    }
    const cuda_like::LibraryScan scan = cuda_like::scan_loaded_libraries();
    for (const hal::Conflict& conflict : scan.conflicts) say("conflict", conflict.family);
    for (const std::string& warning : scan.warnings) say("scan warning", warning);
    for (const Mapping& mapping : process_mappings()) say("mapped", mapping.path);
}

}  // namespace

int main(int count, char** words) {
    const std::string root = words[2];
    const cuda_like::Places places{root + "/site-packages/muster/lib", root + "/conda", "", root};
    const auto driver = words[1][0] == 'c' ? cuda_like::make_cuda_driver(places) : cuda_like::make_hip_driver(places);
    std::vector<hal::DeviceInfo> devices;
    for (int i = 3; i < count; ++i) {
        const std::string step = words[i];
        try {
            if (step == "list") {
                devices = driver->enumerate();
                for (const hal::DeviceInfo& device : devices) {
                    say("device",
                        fmt::format("{}|{}|{}|{}|{}|{}", device.key, device.name, *device.architecture,
                                    *device.memory_bytes, device.uuid.value_or(""), device.pci_address.value_or("")));
                }
            } else if (step == "use") {
                use(*driver, devices.at(0));
            } else if (step == "fork") {
                std::fflush(stdout);
                int status = 0;
                if (const pid_t child = ::fork()) return ::waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
            } else if (step.starts_with('/')) {
                const SharedLibrary library = SharedLibrary::open(step);
                require(static_cast<bool>(library), "{}", library.error());
                if (int (*init)(unsigned) = nullptr; step.ends_with("libcuda.so.1") && library.bind(init, "cuInit"))
                    init(0);
            } else {
                say("loaded", cuda_like::load_cuda_library(step) != nullptr);
            }
        } catch (const Error& error) {
            say("error", error.what());
        }
    }
    describe(*driver);
}

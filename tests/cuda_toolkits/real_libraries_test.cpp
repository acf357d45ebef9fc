#include <gmock/gmock.h>

#include "cuda_toolkits/toolkits.hpp"
#include "drivers/cuda_like/blas.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "drivers/cuda_like/graphs/cupti.hpp"
#include "drivers/cuda_like/symbols.hpp"
#include "support/errors.hpp"

namespace muster::cuda_like {
namespace {

using testing::fails_with;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr auto source = R"(extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; })";

TEST(RealNvrtc, GivesMachineCodeOrPtxForACardNewerThanItself) {
    const auto compiler = nvrtc_compiler();
    if (!compiler) LACKS("NVRTC");
    EXPECT_THAT(compiler->compile(source, "sm_75"), StartsWith("\177ELF"));
    EXPECT_NE(compiler->identity("sm_75"), compiler->identity("sm_90"));

    const std::string ptx = compiler->compile(source, "sm_990");
    EXPECT_THAT(ptx, HasSubstr(".entry twice"));
    EXPECT_EQ(ptx.back(), '\0');

    EXPECT_THAT(compiler->objection_to("sm_990"), IsEmpty());
    EXPECT_THAT(compiler->objection_to("sm_35"), HasSubstr("this card is sm_35"));
    EXPECT_THAT([&] { compiler->compile("int x = nonsense;", "sm_90"); },
                fails_with(ErrorCode::device_error, "nonsense"));
}

TEST(RealHiprtc, CompilesForAnArchitectureAsTheRuntimeNamesIt) {
    const auto compiler = hiprtc_compiler();
    if (!compiler) LACKS("hiprtc");
    const std::string code = compiler->compile(source, "gfx90a:sramecc+:xnack-");
    EXPECT_THAT(code, HasSubstr("\177ELF"));
    EXPECT_THAT(code, HasSubstr("gfx90a:sramecc+:xnack-"));
    EXPECT_THAT([&] { compiler->compile("int x = nonsense;", "gfx90a"); },
                fails_with(ErrorCode::device_error, "nonsense"));
}

TEST(RealLibraries, TheToolkitsExportWhatMusterRequires) {
    const SharedLibrary stub = SharedLibrary::open("/usr/local/cuda/lib64/stubs/libcuda.so");
    if (!stub) LACKS("The CUDA toolkit");
    Api api;
    GraphApi graphs;
    Binder driver(stub);
    visit_cuda_symbols(api, driver);
    visit_graph_symbols(graphs, driver);
    EXPECT_THAT(driver.missing(), IsEmpty());

    ASSERT_NE(load_cuda_library("cublas"), nullptr);
    ASSERT_NE(load_cuda_library("cupti"), nullptr);
    const auto loaded = [](const std::string& family) {
        const SharedLibrary newer = SharedLibrary::already_loaded(family + ".so.13");
        return newer ? newer : SharedLibrary::already_loaded(family + ".so.12");
    };
    const SharedLibrary blas_library = loaded("libcublasLt"), cupti_library = loaded("libcupti");
    BlasApi blas;
    cupti::Api profiler;
    Binder blas_binder(blas_library), cupti_binder(cupti_library);
    visit_blas_symbols(blas, blas_binder, false);
    cupti::visit_symbols(profiler, cupti_binder);
    EXPECT_THAT(blas_binder.missing(), IsEmpty());
    EXPECT_THAT(cupti_binder.missing(), IsEmpty());
}

TEST(RealLibraries, HipHasDevicesOrSaysThatItFindsNone) {
    const auto driver = make_hip_driver();
    const bool has_devices = !driver->enumerate().empty();
    hal::Diagnosis diagnosis;
    driver->diagnose(diagnosis);
    if (diagnosis.problem == hal::Problem::library_missing) LACKS("HIP");
    EXPECT_EQ(diagnosis.problem, has_devices ? hal::Problem::none : hal::Problem::no_devices) << diagnosis.reason;
}

}  // namespace
}  // namespace muster::cuda_like

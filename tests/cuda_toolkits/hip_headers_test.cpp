#include "cuda_toolkits/toolkits.hpp"

#if __has_include(<hip/hip_runtime_api.h>)

#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include "drivers/cuda_like/compiler.hpp"
#include "drivers/cuda_like/symbols.hpp"

namespace muster::cuda_like {
namespace {

TEST(HipHeaders, DeclareTheFunctionsAsMusterCallsThem) {
    // From ROCm 6 on, hipGetDeviceProperties is a macro for the newer function, which differs only in its struct.
    testing::SignatureCheck check{{DECLARED(hipInit),
                                   DECLARED(hipRuntimeGetVersion),
                                   DECLARED(hipGetDeviceCount),
                                   DECLARED(hipDeviceGetName),
                                   DECLARED(hipDeviceGetPCIBusId),
                                   DECLARED(hipDeviceTotalMem),
                                   DECLARED(hipDeviceGetAttribute),
                                   DECLARED(hipDevicePrimaryCtxGetState),
                                   DECLARED(hipThreadExchangeStreamCaptureMode),
                                   DECLARED(hipMalloc),
                                   DECLARED(hipFree),
                                   DECLARED(hipHostMalloc),
                                   DECLARED(hipHostFree),
                                   DECLARED(hipMemGetInfo),
                                   DECLARED(hipMemcpyHtoDAsync),
                                   DECLARED(hipMemcpyDtoHAsync),
                                   DECLARED(hipMemcpyDtoDAsync),
                                   DECLARED(hipMemsetD8Async),
                                   DECLARED(hipPointerGetAttribute),
                                   DECLARED(hipDeviceSynchronize),
                                   DECLARED(hipDeviceCanAccessPeer),
                                   DECLARED(hipStreamCreateWithFlags),
                                   DECLARED(hipStreamDestroy),
                                   DECLARED(hipStreamSynchronize),
                                   DECLARED(hipStreamWaitEvent),
                                   DECLARED(hipEventCreateWithFlags),
                                   DECLARED(hipEventDestroy),
                                   DECLARED(hipEventRecord),
                                   DECLARED(hipEventQuery),
                                   DECLARED(hipEventSynchronize),
                                   DECLARED(hipEventElapsedTime),
                                   DECLARED(hipModuleLoadData),
                                   DECLARED(hipModuleUnload),
                                   DECLARED(hipModuleGetFunction),
                                   DECLARED(hipFuncGetAttribute),
                                   DECLARED(hipModuleLaunchKernel),
                                   DECLARED(hipGetDeviceProperties),
                                   DECLARED(hipGetDevice),
                                   DECLARED(hipSetDevice),
                                   DECLARED(hipDeviceEnablePeerAccess),
                                   DECLARED(hipMemcpyPeerAsync),
                                   DECLARED(hipGetLastError),
                                   DECLARED(hiprtcVersion),
                                   DECLARED(hiprtcCreateProgram),
                                   DECLARED(hiprtcDestroyProgram),
                                   DECLARED(hiprtcCompileProgram),
                                   DECLARED(hiprtcGetProgramLogSize),
                                   DECLARED(hiprtcGetProgramLog),
                                   DECLARED(hiprtcGetCodeSize),
                                   DECLARED(hiprtcGetCode),
#if HIP_VERSION_MAJOR >= 6
                                   DECLARED(hipLaunchHostFunc),
                                   DECLARED(hipGetDevicePropertiesR0600)
#else
                                   {"hipLaunchHostFunc", ""},
                                   {"hipGetDevicePropertiesR0600", ""}
#endif
    }};
    Api api;
    CompilerApi compiler;
    visit_hip_symbols(api, check);
    visit_hiprtc_symbols(compiler, check);
}

TEST(HipHeaders, GiveMustersConstantsTheirValues) {
    const std::pair<long, long> pairs[] = {
        {results::out_of_memory, hipErrorOutOfMemory},
        {results::insufficient_driver, hipErrorInsufficientDriver},
        {results::no_device, hipErrorNoDevice},
        {results::invalid_device, hipErrorInvalidDevice},
        {results::not_ready, hipErrorNotReady},
        {non_blocking_stream, hipStreamNonBlocking},
        {blocking_event, hipEventBlockingSync},
        {ordinal_of_pointer, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL},
        {relaxed_capture, hipStreamCaptureModeRelaxed},
        {function_group_size, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {hip_attributes.group_size, hipDeviceAttributeMaxThreadsPerBlock},
        {hip_attributes.shared_bytes, hipDeviceAttributeMaxSharedMemoryPerBlock},
        {hip_attributes.clock_khz, hipDeviceAttributeClockRate},
        {hip_attributes.compute_units, hipDeviceAttributeMultiprocessorCount},
        {hip_attributes.integrated, hipDeviceAttributeIntegrated},
        {hip_buffer_pointer, reinterpret_cast<long>(HIP_LAUNCH_PARAM_BUFFER_POINTER)},
        {hip_buffer_size, reinterpret_cast<long>(HIP_LAUNCH_PARAM_BUFFER_SIZE)},
        {hip_end, reinterpret_cast<long>(HIP_LAUNCH_PARAM_END)},
        {compiler_out_of_memory, HIPRTC_ERROR_OUT_OF_MEMORY},
    };
    for (const auto& pair : pairs) EXPECT_EQ(pair.first, pair.second) << "in row " << &pair - pairs;
    for (const Result sticky : {hipErrorIllegalAddress, hipErrorLaunchTimeOut, hipErrorAssert, hipErrorLaunchFailure}) {
        EXPECT_TRUE(is_fatal(sticky)) << sticky;
    }
}

TEST(HipHeaders, PutTheArchitecturesNameWhereMusterReadsIt) {
    EXPECT_LE(sizeof(hipDeviceProp_t), sizeof(HipProperties));
    EXPECT_EQ(offsetof(hipDeviceProp_t, gcnArchName),
              HIP_VERSION_MAJOR >= 6 ? HipProperties::architecture_since_6 : HipProperties::architecture_before_6);
}

}  // namespace
}  // namespace muster::cuda_like

#else

TEST(HipHeaders, AreInstalled) { LACKS("HIP's development package (libamdhip64-dev)"); }

#endif

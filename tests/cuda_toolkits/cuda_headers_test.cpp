#include "cuda_toolkits/toolkits.hpp"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cublasLt.h>) && __has_include(<cupti.h>)

// This has the header declare each function under the name that it is exported by, old forms included.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL

#include <cublasLt.h>
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <nvrtc.h>

#include "drivers/cuda_like/blas.hpp"
#include "drivers/cuda_like/graphs/cupti.hpp"
#include "drivers/cuda_like/symbols.hpp"

namespace muster::cuda_like {
namespace {

using testing::SignatureCheck;

TEST(CudaHeaders, DeclareTheDriversFunctionsAsMusterCallsThem) {
    SignatureCheck check{{DECLARED(cuInit),
                          DECLARED(cuDriverGetVersion),
                          DECLARED(cuDeviceGetCount),
                          DECLARED(cuDeviceGetName),
                          DECLARED(cuDeviceGetPCIBusId),
                          DECLARED(cuDeviceTotalMem_v2),
                          DECLARED(cuDeviceGetAttribute),
                          DECLARED(cuDevicePrimaryCtxGetState),
                          DECLARED(cuThreadExchangeStreamCaptureMode),
                          DECLARED(cuMemAlloc_v2),
                          DECLARED(cuMemFree_v2),
                          DECLARED(cuMemHostAlloc),
                          DECLARED(cuMemFreeHost),
                          DECLARED(cuMemGetInfo_v2),
                          DECLARED(cuMemcpyHtoDAsync_v2),
                          DECLARED(cuMemcpyDtoHAsync_v2),
                          DECLARED(cuMemcpyDtoDAsync_v2),
                          DECLARED(cuMemsetD8Async),
                          DECLARED(cuPointerGetAttribute),
                          DECLARED(cuDeviceCanAccessPeer),
                          DECLARED(cuStreamCreate),
                          DECLARED(cuStreamDestroy_v2),
                          DECLARED(cuStreamSynchronize),
                          DECLARED(cuStreamWaitEvent),
                          DECLARED(cuLaunchHostFunc),
                          DECLARED(cuEventCreate),
                          DECLARED(cuEventDestroy_v2),
                          DECLARED(cuEventRecord),
                          DECLARED(cuEventQuery),
                          DECLARED(cuEventSynchronize),
                          DECLARED(cuEventElapsedTime),
                          DECLARED(cuModuleLoadData),
                          DECLARED(cuModuleUnload),
                          DECLARED(cuModuleGetFunction),
                          DECLARED(cuFuncGetAttribute),
                          DECLARED(cuLaunchKernel),
                          DECLARED(cuDeviceGetUuid_v2),
                          DECLARED(cuDevicePrimaryCtxRetain),
                          DECLARED(cuDevicePrimaryCtxRelease_v2),
                          DECLARED(cuCtxGetCurrent),
                          DECLARED(cuCtxSetCurrent),
                          DECLARED(cuCtxEnablePeerAccess),
                          DECLARED(cuMemcpyPeerAsync),
                          DECLARED(cuGraphCreate),
                          DECLARED(cuGraphDestroy),
                          DECLARED(cuGraphAddKernelNode_v2),
                          DECLARED(cuStreamBeginCaptureToGraph),
                          DECLARED(cuStreamEndCapture),
                          DECLARED(cuGraphInstantiateWithFlags),
                          DECLARED(cuGraphExecKernelNodeSetParams_v2),
                          DECLARED(cuGraphLaunch),
                          DECLARED(cuGraphExecDestroy),
                          DECLARED(cuGraphGetNodes),
                          DECLARED(cuGraphNodeGetType),
                          DECLARED(cuGraphNodeGetDependencies),
                          DECLARED(cuGraphNodeGetDependencies_v2),
                          DECLARED(cuGraphKernelNodeGetParams_v2),
                          DECLARED(cuGraphHostNodeGetParams),
                          DECLARED(cuGraphEventRecordNodeGetEvent),
                          DECLARED(cuFuncGetName),
                          DECLARED(cuKernelGetName),
                          DECLARED(cuCtxSynchronize),
#if CUDA_VERSION >= 12080
                          DECLARED(cuEventElapsedTime_v2)
#else
                          {"cuEventElapsedTime_v2", ""}
#endif
    }};
    Api api;
    GraphApi graphs;
    visit_cuda_symbols(api, check);
    visit_graph_symbols(graphs, check);
}

TEST(CudaHeaders, WouldShowThatAnOldFormOfACallWasBound) {
    EXPECT_NE(testing::signature_of(Api().allocate.pointer), testing::passed_as<decltype(&cuMemAlloc)>());
    EXPECT_NE(testing::signature_of(Api().device_memory.pointer), testing::passed_as<decltype(&cuDeviceTotalMem)>());
}

TEST(CudaHeaders, DeclareTheLibrariesFunctionsAsMusterCallsThem) {
    SignatureCheck check{{DECLARED(nvrtcVersion),
                          DECLARED(nvrtcCreateProgram),
                          DECLARED(nvrtcDestroyProgram),
                          DECLARED(nvrtcCompileProgram),
                          DECLARED(nvrtcGetProgramLogSize),
                          DECLARED(nvrtcGetProgramLog),
                          DECLARED(nvrtcGetCUBINSize),
                          DECLARED(nvrtcGetCUBIN),
                          DECLARED(nvrtcGetPTXSize),
                          DECLARED(nvrtcGetPTX),
                          DECLARED(nvrtcGetNumSupportedArchs),
                          DECLARED(nvrtcGetSupportedArchs),
                          DECLARED(cublasLtCreate),
                          DECLARED(cublasLtDestroy),
                          DECLARED(cublasLtMatmulDescCreate),
                          DECLARED(cublasLtMatmulDescSetAttribute),
                          DECLARED(cublasLtMatmulDescDestroy),
                          DECLARED(cublasLtMatrixLayoutCreate),
                          DECLARED(cublasLtMatrixLayoutSetAttribute),
                          DECLARED(cublasLtMatrixLayoutDestroy),
                          DECLARED(cublasLtMatmulPreferenceCreate),
                          DECLARED(cublasLtMatmulPreferenceSetAttribute),
                          DECLARED(cublasLtMatmulPreferenceDestroy),
                          DECLARED(cublasLtMatmulAlgoGetHeuristic),
                          DECLARED(cublasLtMatmul),
                          DECLARED(cuptiSubscribe),
                          DECLARED(cuptiGetVersion),
                          DECLARED(cuptiFinalize),
                          DECLARED(cuptiUnsubscribe),
                          DECLARED(cuptiEnableCallback),
                          DECLARED(cuptiActivityRegisterCallbacks),
                          DECLARED(cuptiActivityEnable),
                          DECLARED(cuptiActivityDisable),
                          DECLARED(cuptiActivityFlushAll),
                          DECLARED(cuptiActivityGetNextRecord),
                          DECLARED(cuptiActivityGetNumDroppedRecords),
                          DECLARED(cuptiGetTimestamp),
                          DECLARED(cuptiGetGraphNodeId),
                          DECLARED(cuptiGetGraphExecId)}};
    CompilerApi compiler;
    BlasApi blas;
    cupti::Api profiler;
    visit_nvrtc_symbols(compiler, check);
    visit_blas_symbols(blas, check, false);
    cupti::visit_symbols(profiler, check);
}

TEST(CudaHeaders, GiveMustersConstantsTheirValues) {
    const std::pair<long, long> pairs[] = {
        {results::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY},
        {results::not_initialized, CUDA_ERROR_NOT_INITIALIZED},
        {results::stub_library, CUDA_ERROR_STUB_LIBRARY},
        {results::insufficient_driver, cudaErrorInsufficientDriver},
        {results::no_device, CUDA_ERROR_NO_DEVICE},
        {results::invalid_device, CUDA_ERROR_INVALID_DEVICE},
        {results::not_ready, CUDA_ERROR_NOT_READY},
        {results::system_not_ready, CUDA_ERROR_SYSTEM_NOT_READY},
        {results::driver_mismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH},
        {results::compatibility_unsupported, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE},
        {non_blocking_stream, CU_STREAM_NON_BLOCKING},
        {relaxed_capture, CU_STREAM_CAPTURE_MODE_RELAXED},
        {function_group_size, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {cuda_attributes.group_size, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {cuda_attributes.shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
        {cuda_attributes.clock_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {cuda_attributes.compute_units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {cuda_attributes.integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED},
        {cuda_capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {cuda_capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {compiler_out_of_memory, NVRTC_ERROR_OUT_OF_MEMORY},
        {node_types::kernel, CU_GRAPH_NODE_TYPE_KERNEL},
        {node_types::copy, CU_GRAPH_NODE_TYPE_MEMCPY},
        {node_types::fill, CU_GRAPH_NODE_TYPE_MEMSET},
        {node_types::host, CU_GRAPH_NODE_TYPE_HOST},
        {node_types::event_record, CU_GRAPH_NODE_TYPE_EVENT_RECORD},
        {cublas_numbers.plain, CUBLAS_OP_N},
        {cublas_numbers.transposed, CUBLAS_OP_T},
        {blas::f16, CUDA_R_16F},
        {blas::bf16, CUDA_R_16BF},
        {blas::f32, CUDA_R_32F},
        {blas::f64, CUDA_R_64F},
        {blas::no_epilogue, CUBLASLT_EPILOGUE_DEFAULT},
        {blas::relu, CUBLASLT_EPILOGUE_RELU},
        {blas::bias, CUBLASLT_EPILOGUE_BIAS},
        {blas::relu | blas::bias, CUBLASLT_EPILOGUE_RELU_BIAS},
        {blas::most_workspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES},
        {blas::reduction_schemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK},
        {blas::alignment_of_a, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES},
        {blas::alignment_of_a + 3, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES},
        {blas::reduce_in_place, CUBLASLT_REDUCTION_SCHEME_INPLACE},
        {blas::reduce_in_compute_type, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
        {cublas_numbers.compute_f32, CUBLAS_COMPUTE_32F},
        {cublas_numbers.compute_f64, CUBLAS_COMPUTE_64F},
        {cublas_numbers.compute_tf32, CUBLAS_COMPUTE_32F_FAST_TF32},
        {cublas_numbers.form_of_a, CUBLASLT_MATMUL_DESC_TRANSA},
        {cublas_numbers.form_of_b, CUBLASLT_MATMUL_DESC_TRANSB},
        {cublas_numbers.epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE},
        {cublas_numbers.bias_address, CUBLASLT_MATMUL_DESC_BIAS_POINTER},
        {cublas_numbers.batch_count, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT},
        {cublas_numbers.batch_stride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET},
        {cublas_numbers.allocation_failed, CUBLAS_STATUS_ALLOC_FAILED},
        {cublas_numbers.algorithm_bytes, offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize)},
        {sizeof(BlasChoice), sizeof(cublasLtMatmulHeuristicResult_t)},
        {blocking_event, CU_EVENT_BLOCKING_SYNC},
        {ordinal_of_pointer, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL},
        {cupti::get_context, CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent},
        {cupti::another_subscriber, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED},
        {cupti::driver_domain, CUPTI_CB_DOMAIN_DRIVER_API},
        {cupti::resource_domain, CUPTI_CB_DOMAIN_RESOURCE},
        {cupti::on_entry, CUPTI_API_ENTER},
        {cupti::context_ending, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING},
        {cupti::node_cloned, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED},
        {cupti::instantiate, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate},
        {cupti::instantiate_v2, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate_v2},
        {cupti::instantiate_with_flags, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags},
        {cupti::instantiate_with_parameters, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams},
        {cupti::instantiate_with_parameters_per_thread, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams_ptsz},
        {cupti::launch, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch},
        {cupti::launch_per_thread, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz},
        {cupti::destroy_executable, CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy},
        {cupti::copy_record, CUPTI_ACTIVITY_KIND_MEMCPY},
        {cupti::fill_record, CUPTI_ACTIVITY_KIND_MEMSET},
        {cupti::kernel_record, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
        {cupti::forced_flush, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED},
    };
    for (const auto& pair : pairs) EXPECT_EQ(pair.first, pair.second) << "in row " << &pair - pairs;
}

TEST(CudaHeaders, AgreeOnWhichErrorsAreSticky) {
    for (const Result sticky :
         {CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_ASSERT, CUDA_ERROR_HARDWARE_STACK_ERROR,
          CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS, CUDA_ERROR_INVALID_ADDRESS_SPACE,
          CUDA_ERROR_INVALID_PC, CUDA_ERROR_LAUNCH_FAILED, CUDA_ERROR_ECC_UNCORRECTABLE,
          CUDA_ERROR_MPS_CLIENT_TERMINATED, CUDA_ERROR_EXTERNAL_DEVICE}) {
        EXPECT_TRUE(is_fatal(sticky)) << sticky;
    }
    for (const Result passing :
         {CUDA_SUCCESS, CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_NOT_READY, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
          CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, CUDA_ERROR_INVALID_PTX}) {
        EXPECT_FALSE(is_fatal(passing)) << passing;
    }
}

TEST(CudaHeaders, LayOutTheDriversStructsAsMusterDoes) {
    EXPECT_EQ(sizeof(Uuid), sizeof(CUuuid));
    EXPECT_EQ(sizeof(EdgeData), sizeof(CUgraphEdgeData));
    EXPECT_EQ(sizeof(HostNode), sizeof(CUDA_HOST_NODE_PARAMS));
    EXPECT_SAME_FIELD(HostNode, function, CUDA_HOST_NODE_PARAMS, fn);

    using Theirs = CUDA_KERNEL_NODE_PARAMS_v2;
    EXPECT_EQ(sizeof(KernelNode), sizeof(Theirs));
    EXPECT_EQ(offsetof(KernelNode, grid), offsetof(Theirs, gridDimX));
    EXPECT_EQ(offsetof(KernelNode, group), offsetof(Theirs, blockDimX));
    EXPECT_SAME_FIELD(KernelNode, function, Theirs, func);
    EXPECT_SAME_FIELD(KernelNode, shared_bytes, Theirs, sharedMemBytes);
    EXPECT_SAME_FIELD(KernelNode, arguments, Theirs, kernelParams);
    EXPECT_SAME_FIELD(KernelNode, extra, Theirs, extra);
    EXPECT_SAME_FIELD(KernelNode, kernel, Theirs, kern);
    EXPECT_SAME_FIELD(KernelNode, context, Theirs, ctx);
}

TEST(CudaHeaders, LayOutCuptisCallbackDataAsMusterDoes) {
    EXPECT_SAME_FIELD(cupti::DriverCall, site, CUpti_CallbackData, callbackSite);
    EXPECT_SAME_FIELD(cupti::DriverCall, name, CUpti_CallbackData, functionName);
    EXPECT_SAME_FIELD(cupti::DriverCall, parameters, CUpti_CallbackData, functionParams);
    EXPECT_SAME_FIELD(cupti::DriverCall, result, CUpti_CallbackData, functionReturnValue);
    EXPECT_SAME_FIELD(cupti::DriverCall, context, CUpti_CallbackData, context);
    EXPECT_SAME_FIELD(cupti::DriverCall, scratch, CUpti_CallbackData, correlationData);
    EXPECT_SAME_FIELD(cupti::DriverCall, correlation, CUpti_CallbackData, correlationId);
    EXPECT_SAME_FIELD(cupti::Resource, context, CUpti_ResourceData, context);
    EXPECT_SAME_FIELD(cupti::Resource, descriptor, CUpti_ResourceData, resourceDescriptor);
    EXPECT_SAME_FIELD(cupti::GraphResource, node, CUpti_GraphData, node);
    EXPECT_SAME_FIELD(cupti::GraphResource, original_node, CUpti_GraphData, originalNode);
}

template <class Ours, class Theirs>
void expect_same_record() {
    EXPECT_SAME_FIELD(Ours, kind, Theirs, kind);
    EXPECT_SAME_FIELD(Ours, start, Theirs, start);
    EXPECT_SAME_FIELD(Ours, end, Theirs, end);
    EXPECT_SAME_FIELD(Ours, device, Theirs, deviceId);
    EXPECT_SAME_FIELD(Ours, stream, Theirs, streamId);
    EXPECT_SAME_FIELD(Ours, correlation, Theirs, correlationId);
    EXPECT_SAME_FIELD(Ours, node, Theirs, graphNodeId);
    EXPECT_SAME_FIELD(Ours, graph, Theirs, graphId);
}

TEST(CudaHeaders, LayOutCuptisRecordsAsMusterDoes) {
    expect_same_record<cupti::KernelRecord, CUpti_ActivityKernel9>();
    EXPECT_SAME_FIELD(cupti::KernelRecord, name, CUpti_ActivityKernel9, name);
    expect_same_record<cupti::MemoryRecord, CUpti_ActivityMemcpy5>();
    expect_same_record<cupti::MemoryRecord, CUpti_ActivityMemset4>();
#if CUDA_VERSION >= 13000
    expect_same_record<cupti::KernelRecord, CUpti_ActivityKernel10>();
    EXPECT_SAME_FIELD(cupti::KernelRecord, name, CUpti_ActivityKernel10, name);
    expect_same_record<cupti::MemoryRecord, CUpti_ActivityMemcpy6>();
#endif
#if CUPTI_API_VERSION >= 130200
    expect_same_record<cupti::KernelRecord, CUpti_ActivityKernel11>();
    EXPECT_SAME_FIELD(cupti::KernelRecord, name, CUpti_ActivityKernel11, name);
    expect_same_record<cupti::HostRecord, CUpti_ActivityGraphHostNode>();
    EXPECT_EQ(int{cupti::host_record}, CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE);
#endif
}

}  // namespace
}  // namespace muster::cuda_like

#else

TEST(CudaHeaders, AreInstalled) { LACKS("The CUDA toolkit"); }

#endif

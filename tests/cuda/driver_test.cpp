// What the conformance suite cannot see from outside: contexts, leaks, failures and life beside other libraries.

#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "base/half.hpp"
#include "cuda/rig.hpp"
#include "muster/cuda_library.hpp"
#include "runtime/registry.hpp"
#include "tensor/strided_tensor.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;

class BothApis : public ::testing::TestWithParam<std::string> {
protected:
    bool is_cuda() const { return GetParam() == "cuda"; }
    std::string named(const char* cuda, const char* hip) const { return is_cuda() ? cuda : hip; }

    Mock mock{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, BothApis, ::testing::Values("cuda", "hip"), [](const auto& each) { return each.param; });

TEST(CudaContexts, AreSharedWithOtherLibrariesAndMadeOnlyByOpening) {
    Mock cuda;
    const hal::DeviceInfo& info = cuda.devices.at(1);
    const long created = cuda.count("contexts_created");
    EXPECT_FALSE(cuda.driver->has_context(info));
    EXPECT_EQ(cuda.count("contexts_created"), created);

    void* theirs = nullptr;
    ASSERT_EQ(cuda.call("cuDevicePrimaryCtxRetain", &theirs, 1), 0);
    EXPECT_TRUE(cuda.driver->has_context(info));
    {
        Rig first(cuda), second(cuda);
        EXPECT_EQ(first.queue->native().context, theirs);
        EXPECT_EQ(second.queue->native().context, theirs);
    }
    EXPECT_TRUE(cuda.driver->has_context(info));
    cuda.call("cuDevicePrimaryCtxRelease_v2", 1);
    EXPECT_FALSE(cuda.driver->has_context(info));
    EXPECT_EQ(cuda.count("contexts_created"), created + 1);
    EXPECT_EQ(cuda.count("blocking_streams"), 0);

    const hal::DeviceInfo unknown{.ordinal = 5};
    EXPECT_FALSE(cuda.driver->has_context(unknown));
    EXPECT_THAT([&] { cuda.driver->open(unknown); }, fails_with(ErrorCode::device_unavailable, "no cuda:5"));
}

TEST_P(BothApis, TheCallersContextIsLeftAsItWasEvenByAFailure) {
    Rig theirs(mock, 0), ours(mock, 1);
    const auto current = [&] {
        std::intptr_t which = 0;
        mock.call(named("cuCtxGetCurrent", "hipGetDevice").c_str(), &which);
        return which;
    };
    if (is_cuda()) mock.call("cuCtxSetCurrent", theirs.queue->native().context);
    const auto before = current();
    EXPECT_EQ(ours.download(ours.upload(ramp(4)), 4), ramp(4));
    EXPECT_EQ(current(), before);

    mock.fail(named("cuMemGetInfo_v2:999", "hipMemGetInfo:999"));
    EXPECT_THAT([&] { ours.device->free_memory(); }, fails_with(ErrorCode::device_error, ":1: "));
    EXPECT_EQ(current(), before);
    if (is_cuda()) mock.call("cuCtxSetCurrent", nullptr);
}

TEST_P(BothApis, FreeMemoryFollowsAllocations) {
    Rig rig(mock);
    const hal::FreeMemory before = rig.device->free_memory().value();
    rig.allocate(1 << 20);
    EXPECT_EQ(rig.device->free_memory()->free_bytes, before.free_bytes - (1 << 20));
    EXPECT_EQ(before.total_bytes, mock.devices[1].memory_bytes);
}

TEST(HipErrors, AreNotLeftForOtherLibrariesToFind) {
    Mock hip("hip");
    Rig rig(hip);
    hip.call("hipGetLastError");
    EXPECT_EQ(rig.device->allocate(size_t{1} << 40), nullptr);
    EXPECT_FALSE(rig.queue->record()->is_reached());
    EXPECT_EQ(hip.call("hipGetLastError"), 0);
}

TEST_P(BothApis, TransfersGoThroughABoundedPoolOfPinnedBlocks) {
    const long pinned = mock.count("pinned"), pageable = mock.count("pageable_copies");
    Rig rig(mock);
    const Floats few = ramp(4), many = ramp((40 << 20) / 4 + 3);
    const hal::Address small = rig.allocate(16), large = rig.upload(many);
    for (int i = 0; i < 200; ++i) rig.queue->upload(std::as_bytes(std::span(few)), small);
    Floats later(many.size());
    rig.queue->start_download(large, std::as_writable_bytes(std::span(later)));
    EXPECT_TRUE(rig.download(large, many.size()) == many);
    EXPECT_TRUE(later == many);
    EXPECT_LE(mock.count("pinned") - pinned, 64 + 16);
    EXPECT_EQ(mock.count("pageable_copies"), pageable);
}

TEST_P(BothApis, TransfersWaitForNoEarlierWorkUnlessTheyMust) {
    Rig rig(mock);
    const std::vector slots{rig.upload(ramp(4)), rig.allocate(16)};
    const long launches = mock.count("launches:1");
    rig.queue->submit(std::vector{rig.sum(0, 0, 1)}, slots);
    rig.upload(ramp(100'000));
    Floats result(4);
    rig.queue->start_download(slots[1], std::as_writable_bytes(std::span(result)));
    EXPECT_EQ(mock.count("launches:1"), launches);  // the mock runs nothing until it is waited for
    rig.queue->record()->wait();
    EXPECT_THAT(result, ElementsAre(0, 2, 4, 6));
}

TEST_P(BothApis, TransfersWorkWithoutPinnedMemoryOrHostFunctions) {
    const Setting omitted("MOCK_OMIT", "cuLaunchHostFunc,hipLaunchHostFunc");
    Mock older(GetParam());
    for (const char* failing : {"", "cuMemHostAlloc:2,hipHostMalloc:2"}) {
        older.fail(failing);
        Rig rig(older);
        Floats result(100'000);
        rig.queue->start_download(rig.upload(ramp(result.size())), std::as_writable_bytes(std::span(result)));
        rig.queue->record()->wait();
        EXPECT_TRUE(result == ramp(result.size()));
    }
}

TEST_P(BothApis, ADownloadThatGetsNoEventEndsBeforeItsMemoryIsReused) {
    runtime::Device card(*mock.driver, mock.devices.at(1));
    runtime::Device& host = runtime::host_device();
    const Floats values = ramp(100, 1), zeros(100);
    const auto source = StridedTensor::from_host(card, DType::f32, {100}, std::as_bytes(std::span(values)));

    const std::string creation = named("cuEventCreate", "hipEventCreateWithFlags");
    mock.fail(creation + ":2:2");  // the first event is the pinned block's
    EXPECT_THAT([&] { transfer(source, host, false); }, fails_with(ErrorCode::out_of_memory, creation));

    const auto next = StridedTensor::from_host(host, DType::f32, {100}, std::as_bytes(std::span(zeros)));
    card.synchronize();
    EXPECT_EQ(std::memcmp(next.host_data(), zeros.data(), 100 * sizeof(float)), 0);
}

TEST_P(BothApis, CopiesBetweenCardsWithOrWithoutADirectLinkButNotBetweenApis) {
    const std::string enabling = named("cuCtxEnablePeerAccess", "hipDeviceEnablePeerAccess");
    for (const bool has_link : {false, true}) {
        mock.call<void>("mockSet", 0, "peer", has_link ? "1" : "0");
        const long enabled = mock.count(enabling);
        Rig from(mock, 0), to(mock, 1);
        const hal::Address source = from.upload(ramp(8)), destination = to.allocate(16);
        to.queue->wait_for(*from.queue->record());
        for (int i = 0; i < 2; ++i)
            ASSERT_TRUE(to.queue->copy_from(*from.device, {source.buffer, 16}, destination, 16));
        EXPECT_EQ(to.download(destination, 4), ramp(4, 4));
        EXPECT_EQ(mock.count(enabling) - enabled, has_link ? 1 : 0);

        Mock other_api(is_cuda() ? "hip" : "cuda");
        Rig stranger(other_api);
        EXPECT_FALSE(stranger.queue->copy_from(*from.device, source, stranger.allocate(16), 16));
        const auto event = from.queue->record();
        stranger.queue->wait_for(*event);
        EXPECT_TRUE(event->is_reached());
    }
}

TEST_P(BothApis, AStickyErrorLosesThatDeviceOnly) {
    Rig healthy(mock, 0), failing(mock, 1);
    const std::vector slots{failing.upload(ramp(4)), failing.allocate(16)};
    const std::vector commands{failing.sum(0, 0, 1)};
    mock.call<void>("mockSet", 1, "lost_after", std::to_string(mock.count("launches:1") + 1).c_str());
    failing.queue->submit(commands, slots);
    failing.queue->submit(commands, slots);
    const auto event = failing.queue->record();
    EXPECT_THAT([&] { event->wait(); },
                fails_with(ErrorCode::device_lost, ":1 is lost: a kernel used an illegal address"));
    mock.call<void>("mockSet", 1, "lost_after", "0");

    EXPECT_THAT([&] { failing.allocate(16); }, fails_with(ErrorCode::device_lost, "new process"));
    EXPECT_THAT([&] { healthy.queue->wait_for(*event); }, fails_with(ErrorCode::device_lost, ":1 is lost"));
    EXPECT_EQ(healthy.download(healthy.upload(ramp(4)), 4), ramp(4));
}

/// Uses every part of the driver, and gives 2x + x x for the matrix x of 0, 1, 2 and 3.
Floats exercise(Mock& mock) {
    Floats result(4);  // outlives the queue, which may be filling it when something fails
    Rig rig(mock);
    std::vector slots{rig.upload(ramp(4)), rig.allocate(16), rig.allocate(16)};
    std::vector commands{rig.product(0, 0, 1, slots), rig.sum(1, 0, 2, 2)};
    if (!commands[0].kernel) {
        const Floats square{2, 3, 6, 11};
        rig.queue->upload(std::as_bytes(std::span(square)), slots[1]);
        commands.erase(commands.begin());
    }
    rig.queue->submit(commands, slots);
    const std::vector<std::vector<int>> chain{{}, {0}};
    hal::NativeGraphs* graphs = rig.queue->native_graphs();
    if (const auto graph = graphs != nullptr ? graphs->instantiate(commands, chain, slots) : nullptr) {
        graph->launch(std::vector{slots[0], slots[1], rig.allocate(16), slots[3]});
    }
    rig.queue->start_download(slots[2], std::as_writable_bytes(std::span(result)));
    rig.download(slots[2], 4);
    return result;
}

TEST_P(BothApis, FailingEachCallInTurnGivesTheResultOrATypedErrorAndNoLeak) {
    const std::vector<std::string> cuda_calls{"cuDevicePrimaryCtxRetain",
                                              "cuStreamCreate",
                                              "cuMemAlloc_v2",
                                              "cuMemHostAlloc",
                                              "cuMemcpyHtoDAsync_v2",
                                              "cuMemcpyDtoHAsync_v2",
                                              "cuEventCreate",
                                              "cuEventRecord",
                                              "cuEventQuery",
                                              "cuLaunchHostFunc",
                                              "cuModuleLoadData",
                                              "cuModuleGetFunction",
                                              "cuFuncGetAttribute",
                                              "cuLaunchKernel",
                                              "cublasLtCreate",
                                              "cublasLtMatmul",
                                              "cuGraphCreate",
                                              "cuGraphAddKernelNode_v2",
                                              "cuStreamBeginCaptureToGraph",
                                              "cuGraphGetNodes",
                                              "cuGraphInstantiateWithFlags",
                                              "cuGraphExecKernelNodeSetParams_v2",
                                              "cuGraphLaunch"};
    const std::vector<std::string> hip_calls{"hipStreamCreateWithFlags", "hipMalloc",      "hipHostMalloc",
                                             "hipEventCreateWithFlags",  "hipEventRecord", "hipModuleLoadData",
                                             "hipModuleLaunchKernel"};
    const auto before = mock.live_objects();
    for (const std::string& call : is_cuda() ? cuda_calls : hip_calls) {
        for (int nth = 1;; ++nth) {
            const std::string rule = fmt::format("{}:2:{}", call, nth);
            const long injected = mock.count("injected");
            mock.fail(rule);
            try {
                EXPECT_THAT(exercise(mock), ElementsAre(2, 5, 10, 17)) << rule;
            } catch (const Error& error) {
                EXPECT_EQ(error.code(), ErrorCode::out_of_memory) << rule << ": " << error.what();
            }
            ASSERT_EQ(mock.live_objects(), before) << rule;
            ASSERT_FALSE(is_cuda() && mock.driver->has_context(mock.devices[1])) << rule;
            if (mock.count("injected") > injected) continue;
            EXPECT_GT(nth, 1) << call << " is never called";
            break;
        }
    }
}

TEST_P(BothApis, ALongWaitSleepsAndReportsItsFailure) {
    Rig rig(mock);
    const std::vector slots{rig.upload(ramp(4)), rig.allocate(16)};
    const std::string call = is_cuda() ? "cuEventSynchronize" : "hipEventSynchronize";
    mock.fail(fmt::format("{}:600,{}:2:1", is_cuda() ? "cuEventQuery" : "hipEventQuery", call));  // never ready yet
    const long waits = mock.count(call);
    rig.queue->submit(std::vector{rig.sum(0, 0, 1)}, slots);
    const auto event = rig.queue->record();
    EXPECT_THAT([&] { event->wait(); }, fails_with(ErrorCode::out_of_memory, call));
    event->wait();
    EXPECT_EQ(mock.count(call), waits + 2);
    EXPECT_EQ(mock.count("spinning_waits"), 0);
}

TEST_P(BothApis, PinnedMemoryIsCountedAndTrimmedOnceIdle) {
    Rig rig(mock);
    const long before = mock.count("pinned");
    const hal::Address address = rig.upload(ramp(1 << 20));
    EXPECT_EQ(rig.queue->pinned_bytes(), 4 << 20);
    rig.queue->record()->wait();
    rig.queue->trim();
    EXPECT_EQ(rig.queue->pinned_bytes(), 0);
    EXPECT_EQ(mock.count("pinned"), before);
    EXPECT_EQ(rig.download(address, 1 << 20), ramp(1 << 20));
}

TEST(Hip, IsToldNotToAbortOnAFault) { EXPECT_EQ(Mock("hip").count("would_abort_on_a_fault"), 0); }

TEST_P(BothApis, AnotherDevicesFunctionIsRefused) {
    Rig rig(mock), other(mock);
    const std::vector slots{rig.upload(ramp(4)), rig.allocate(16)};
    EXPECT_THAT([&] { rig.queue->submit(std::vector{other.sum(0, 0, 1)}, slots); }, is_refused("another device"));
}

TEST_P(BothApis, AForkedChildIsRefusedAtOnceAndCanStillLetGo) {
    auto rig = std::make_unique<Rig>(mock);
    const hal::Address address = rig->upload(ramp(4));
    const pid_t child = ::fork();
    if (child == 0) {
        ::alarm(60);
        const bool is_refused =
            ::testing::Value([&] { rig->download(address, 4); }, fails_with(ErrorCode::device_unavailable, "spawn"));
        rig.reset();
        ::_exit(is_refused ? 0 : 1);
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(rig->download(address, 4), ramp(4));
}

TEST(CudaBesideOtherLibraries, WorkOnTheNativeStreamIsInOrderWithMusters) {
    Mock cuda;
    Rig rig(cuda);
    const std::vector slots{rig.upload(ramp(4)), rig.allocate(16), rig.allocate(16)};
    rig.queue->submit(std::vector{rig.sum(0, 0, 1)}, slots);
    const hal::NativeHandles native = rig.queue->native();
    cuda.call("cuCtxSetCurrent", native.context);
    EXPECT_EQ(cuda.call("cuMemcpyDtoDAsync_v2", slots[2].buffer, slots[1].buffer, size_t{16}, native.queue), 0);
    cuda.call("cuCtxSetCurrent", nullptr);
    EXPECT_THAT(rig.download(slots[2], 4), ElementsAre(0, 2, 4, 6));
}

TEST(CudaBesideOtherLibraries, MustersWorkDoesNotRuinAnothersCapture) {
    Mock cuda;
    Rig rig(cuda);
    void *stream = nullptr, *graph = nullptr, *memory = nullptr;
    cuda.call("cuCtxSetCurrent", rig.queue->native().context);
    cuda.call("cuStreamCreate", &stream, 1U);
    constexpr int global_mode = 0;
    ASSERT_EQ(cuda.call("cuStreamBeginCapture_v2", stream, global_mode), 0);
    EXPECT_THAT(exercise(cuda), ElementsAre(2, 5, 10, 17));
    std::thread([&] { exercise(cuda); }).join();
    EXPECT_EQ(cuda.call("cuStreamEndCapture", stream, &graph), 0);
    cuda.call("cuGraphDestroy", graph);

    // The thread has its own mode back, in which the same allocation does ruin one.
    cuda.call("cuStreamBeginCapture_v2", stream, global_mode);
    EXPECT_EQ(cuda.call("cuMemAlloc_v2", &memory, size_t{16}), 900);
    EXPECT_EQ(cuda.call("cuStreamEndCapture", stream, &graph), 901);
    cuda.call("cuStreamDestroy_v2", stream);
    cuda.call("cuCtxSetCurrent", nullptr);
}

TEST(CudaBesideOtherLibraries, ALibraryOfTheStackIsGivenByName) {
    const Mock cuda;
    void* handle = cuda_library("cublas");
    EXPECT_EQ(handle, SharedLibrary::already_loaded("libcublas.so.13").handle());
    EXPECT_NE(handle, nullptr);
    EXPECT_THAT([] { cuda_library("../libc"); }, is_refused("cusolver"));
}

}  // namespace
}  // namespace muster::testing

#include <pthread.h>
#include <sched.h>

#include <array>
#include <memory>
#include <set>
#include <stdexcept>

#include "pool/roster.hpp"
#include "pool/support.hpp"
#include "runtime/registry.hpp"
#include "sys/threads.hpp"
#include "trace/window.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::ThrowsMessage;

auto raises(const std::string& words) { return ThrowsMessage<std::range_error>(HasSubstr(words)); }

TEST(PoolOptions, WorkerCountsComeFromTheKeyThenTheFamilyAndAreAtLeastOne) {
    const pool::Roster roster(with({"cuda:0", "cuda:1", "cuda:0", "xpu:0", "cpu"},
                                   {{"cuda:per", 3}, {"cuda:1", 2}, {"cpu", -4}, {"npu:7", 9}, {"mps", 2}}),
                              {});
    std::vector<std::pair<std::string, int>> counts;
    for (const pool::LanePlan& lane : roster.lanes()) counts.emplace_back(lane.key, lane.workers);
    EXPECT_THAT(counts, ElementsAre(Pair("cuda:0", 3), Pair("cuda:1", 2), Pair("xpu:0", 1), Pair("cpu", 1)));
}

TEST(PoolOptions, BadAliasesKeysAndTimesAreRefused) {
    const auto making = [](std::map<std::string, int> workers) {
        return [=] { DevicePool(with({"cuda:0", "cpu"}, workers)); };
    };
    EXPECT_THAT(making({{"io:cuda", 1}}), is_refused("needs an indexed parent"));
    EXPECT_THAT(making({{"io:cuda:1", 1}}), is_refused("unknown parent 'cuda:1'"));
    EXPECT_THAT(making({{"a:cpu", 1}, {"b:a:cpu", 1}}), is_refused("unknown parent 'a:cpu'"));
    EXPECT_THAT(making({{"io:cpu", 0}}), is_refused("at least 1 worker"));
    EXPECT_THAT(making({{"cpu", 2}, {"io:cpu", 3}}), is_refused("at most its parent's 2, not 3"));
    EXPECT_THAT(making({{"cuda:cpu", 1}}), is_refused("a family of devices"));
    EXPECT_THAT(making({{"cpu", 1'000'000}}), is_refused("the limit is"));
    for (const char* key : {"", "all", "7", "npu:", "npu:x", "a,b"}) {
        EXPECT_THAT([&] { DevicePool(with({key})); }, is_refused("cannot be a device's key"));
    }
    EXPECT_THAT([] { DevicePool({.devices = {"cpu"}, .trim_debounce_seconds = -1}); }, is_refused("trim_debounce"));
}

TEST(PoolOptions, AThreadThatCannotStartEndsTheOthers) {
    std::vector<std::jthread> threads;
    std::atomic<int> closed = 0;
    PoolOptions options = with({"cpu"}, {{"cpu", 4}});
    device_in(options, 0).close = [&] { ++closed; };
    options.hooks.start = [&](const std::string&, std::function<void()> body) {
        if (threads.size() == 2) throw std::range_error("no more threads");
        threads.emplace_back(std::move(body));
    };
    EXPECT_THAT([&] { DevicePool{options}; }, raises("no more threads"));
    threads.clear();
    EXPECT_EQ(closed, 1);
}

TEST(PoolOptions, PinningGivesAcceleratorsTheLowestCoresAndAliasesNone) {
    PoolOptions options = with({"cpu", "mps", "xpu:0", "cuda:1", "cuda:0"}, {{"cpu", 3}, {"cuda:0", 2}, {"io:cpu", 1}});
    const auto cores = [&](const std::vector<int>& allowed) {
        const pool::Roster roster(options, allowed);
        std::vector<std::vector<int>> by_lane;
        for (const pool::LanePlan& lane : roster.lanes()) by_lane.push_back(lane.cores);
        return by_lane;
    };
    using Cores = std::vector<std::vector<int>>;
    EXPECT_EQ(cores({2, 3}), Cores(6));
    options.pin_cpu_workers = true;
    EXPECT_EQ(cores({2, 3, 5, 7}), (Cores{{2, 3, 5}, {}, {}, {}, {}, {}}));
    options.pin_accelerator_workers = true;
    ::testing::internal::CaptureStderr();
    EXPECT_EQ(cores({1, 2, 3, 5, 7, 9}), (Cores{{9}, {7}, {5}, {3}, {1, 2}, {}}));
    EXPECT_THAT(::testing::internal::GetCapturedStderr(),
                HasSubstr("cannot pin 8 workers to 6 cores: 2 stay unpinned"));
}

TEST(PoolTargets, AreKeysUniqueNamesOrIndices) {
    DevicePool pool(with({"cpu", "xpu:0", "xpu:1", "npu:3"}, {{"io:npu:3", 1}, {"x:xpu:0", 1}, {"x:xpu:1", 1}}));
    EXPECT_EQ(pool.resolve("npu"), "npu:3");
    EXPECT_EQ(pool.resolve("io"), "io:npu:3");
    EXPECT_EQ(pool.resolve(1), "xpu:1");
    EXPECT_THAT([&] { pool.resolve("xpu"); }, is_refused("'xpu' is ambiguous: choose among xpu:0, xpu:1"));
    EXPECT_THAT([&] { pool.resolve("x"); }, is_refused("ambiguous"));
    EXPECT_THAT([&] { pool.resolve("all"); }, is_refused("not one device"));
    EXPECT_THAT([&] { pool.submit("cuda", nothing); }, is_refused("'cuda' is not in the pool"));
    EXPECT_THAT([&] { pool.resolve(3); }, is_refused("'xpu:3' is not in the pool"));
    EXPECT_EQ(DevicePool(with({"cpu"})).resolve(5), "cpu");
    EXPECT_EQ(DevicePool(with({"cpu", "mps"})).resolve(0), "mps");
    EXPECT_THAT(pool.keys("npu, xpu:1,npu:3"), ElementsAre("xpu:1", "npu:3", "io:npu:3"));
}

TEST(PoolTasks, GiveTheirResultOrExceptionAndAreCountedBeforeThat) {
    DevicePool pool(with({"cpu"}, {{"io:cpu", 1}})), other(with({"cpu"}));
    EXPECT_EQ(*pool.call("cpu", [] { return std::make_unique<int>(7); }), 7);
    auto failing = pool.submit("io", [] { throw std::range_error("bad layer"); });
    EXPECT_THAT([&] { failing.get(); }, raises("bad layer"));
    EXPECT_THAT([&] { failing.get(); }, fails_with(ErrorCode::invalid_state, "only once"));
    const DeviceLock elsewhere = other.lock();
    pool.call("io", nothing);
    EXPECT_THAT(pool.stats().per_device, ElementsAre(Pair("cpu", 1), Pair("io:cpu", 2)));
    EXPECT_EQ(pool.stats().total, 3);
    EXPECT_EQ(other.stats().total, 0);
}

TEST(PoolTasks, AreCountedThenResolvedThenNoLongerInFlight) {
    struct Watcher : PoolTask {
        DevicePool* pool;
        std::vector<std::array<std::uint64_t, 3>> seen;
        void look() { seen.push_back({pool->snapshot().completed, done(), pool->snapshot().in_flight}); }
        void run() override { look(); }
        void publish() noexcept override { look(); }
        void announce() noexcept override { look(); }
    };
    DevicePool pool(with({"cpu"}));
    const auto task = std::make_shared<Watcher>();
    task->pool = &pool;
    pool.enqueue("cpu", task);
    pool.wait();
    task->look();
    EXPECT_EQ(task->seen, (decltype(task->seen){{0, 0, 1}, {1, 0, 1}, {1, 1, 1}, {1, 1, 0}}));
    EXPECT_THAT([&] { pool.enqueue("cpu", task); }, is_refused("only once"));
}

TEST(PoolTasks, OnlyAnErrorThatNobodyTookIsLogged) {
    ::testing::internal::CaptureStderr();
    {
        DevicePool pool(with({"cpu"}));
        pool.submit("cpu", [] { throw std::range_error("forgotten"); });
        EXPECT_ANY_THROW(pool.call("cpu", [] { throw 1; }));
    }
    EXPECT_EQ(::testing::internal::GetCapturedStderr(),
              "muster warning: a task on cpu failed, and nobody asked for its result: forgotten\n");
}

TEST(PoolTasks, DropTheirArgumentsAndUnwantedResults) {
    DevicePool pool(with({"cpu"}));
    const auto token = std::make_shared<int>();
    const auto kept = pool.submit("cpu", [token] {});
    pool.submit("cpu", [token] { return token; });
    pool.wait();
    EXPECT_EQ(token.use_count(), 1);
}

TEST(PoolTasks, NeverWaitBesideAnIdleWorker) {
    DevicePool pool(with({"cpu"}, {{"cpu", 4}}));
    const Occupant slow(pool, "cpu");
    for (int round = 0; round < 200; ++round) {
        std::latch together(3);
        std::vector<Future<void>> futures;
        for (int i = 0; i < 3; ++i) futures.push_back(pool.submit("cpu", [&] { together.arrive_and_wait(); }));
        for (auto& future : futures) ASSERT_TRUE(future.wait_for(for_ever));
    }
}

TEST(PoolTasks, SerialOnesRunInOrderOnOneNamedThread) {
    DevicePool pool(with({"cpu"}, {{"cpu", 3}, {"a_long_alias_name:cpu", 2}}));
    std::vector<int> order;
    std::set<std::string> names;
    for (int i = 0; i < 500; ++i) {
        pool.submit("a_long_alias_name", nothing);
        pool.submit_serial("a_long_alias_name", [&, i] {
            std::array<char, 16> name{};
            ::pthread_getname_np(::pthread_self(), name.data(), name.size());
            names.insert(name.data());
            order.push_back(i);
        });
    }
    pool.wait();
    EXPECT_EQ(order.size(), 500);
    EXPECT_TRUE(std::ranges::is_sorted(order));
    EXPECT_THAT(names, ElementsAre("a_long_alias_#0"));
}

TEST(PoolTasks, CanBeCancelledOnlyBeforeTheyStart) {
    DevicePool pool(with({"cpu"}));
    std::latch started(1), released(1);
    auto running = pool.submit("cpu", [&] {
        started.count_down();
        released.wait();
    });
    auto queued = pool.submit("cpu", [] { ADD_FAILURE(); });
    started.wait();
    EXPECT_EQ(pool.snapshot().in_flight, 2);
    EXPECT_FALSE(running.cancel());
    EXPECT_TRUE(queued.cancel() && queued.cancel() && queued.done());
    EXPECT_EQ(pool.snapshot().in_flight, 1);
    EXPECT_THAT([&] { queued.get(); }, fails_with(ErrorCode::cancelled, "cancelled"));
    released.count_down();
    pool.wait();
    EXPECT_EQ(pool.snapshot().completed, 1);
    EXPECT_EQ(pool.snapshot().keys[0].cancelled, 1);
}

TEST(PoolTasks, AwaitTheirEventWithoutTheLock) {
    DevicePool pool(with({"cuda:0", "cpu"}));
    for (const bool cancel : {false, true}) {
        Journal journal;
        std::latch waiting(1), reached(1);
        const auto event = [&] {
            waiting.count_down();
            reached.wait();
        };
        auto future = pool.submit("cuda", journal.adder("task"), {.event = event});
        waiting.wait();
        pool.lock("cuda").unlock();
        EXPECT_THAT(journal.entries(), IsEmpty());
        EXPECT_TRUE(!cancel || future.cancel());
        reached.count_down();
        pool.call("cuda", nothing);
        EXPECT_EQ(journal.entries().size(), cancel ? 0 : 1);
    }
    EXPECT_THAT([&] { pool.call("cuda", [] { ADD_FAILURE(); }, {.event = [] { throw std::range_error("lost"); }}); },
                raises("lost"));
    EXPECT_THAT([&] { pool.submit("cpu", nothing, {.event = nothing}); }, is_refused("only accelerators"));
}

TEST(PoolTasks, FailWithTheErrorOfAWorkerThatCannotBindItsDevice) {
    PoolOptions options = with({"cuda:0", "cuda:1"});
    device_in(options, 0).activate = [] { throw std::range_error("no context"); };
    DevicePool pool(options);
    for (int i = 0; i < 3; ++i) EXPECT_THAT([&] { pool.call(0, [] { ADD_FAILURE(); }); }, raises("no context"));
    EXPECT_EQ(pool.call(1, [] { return 5; }), 5);
}

TEST(PoolWarmups, AreFoundByFamilyThenAliasThenDefaultAndRunLazily) {
    Journal journal;
    const auto noting = [&](const std::string& name, WarmupScope scope) {
        const auto fn = [&journal, name](const std::string& device, WarmupScope phase) {
            journal.add(name + " " + device + (phase == WarmupScope::device ? " device" : " thread"));
        };
        return WarmupTask{fn, scope};
    };
    PoolOptions options = with({"cuda:0", "cuda:1", "cpu"}, {{"io:cuda:0", 1}, {"Io:cpu", 1}});
    options.warmups = {{"CUDA", noting("family", WarmupScope::thread_and_device)},
                       {"iO", noting("alias", WarmupScope::thread)},
                       {"Default", noting("default", WarmupScope::device)}};
    DevicePool pool(options);
    for (const char* key : {"cuda:0", "io:cuda:0", "cuda:0", "Io:cpu", "cpu", "cpu"}) pool.call(key, nothing);
    EXPECT_THAT(journal.entries(), ElementsAre("family cuda:0 device", "family cuda:0 thread", "family cuda:0 thread",
                                               "alias cpu thread", "default cpu device"));
}

TEST(PoolWarmups, HoldTheSharedLockAndBackOtherWorkersAndFailOnce) {
    std::latch warming(1), released(1);
    PoolOptions options = with({"cpu"}, {{"cpu", 3}, {"io:cpu", 1}});
    options.warmups["cpu"].fn = [&](const std::string&, WarmupScope) {
        warming.count_down();
        released.wait();
        throw std::range_error("cold");
    };
    DevicePool pool(options);
    std::vector<Future<void>> futures;
    for (const char* key : {"cpu", "cpu", "io", "cpu"}) futures.push_back(pool.submit(key, [] { ADD_FAILURE(); }));
    warming.wait();
    const Visitor writer([&] { pool.lock().unlock(); });
    EXPECT_FALSE(writer.finished());
    EXPECT_EQ(pool.snapshot().completed, 0);
    released.count_down();
    for (auto& future : futures) EXPECT_THAT([&] { future.get(); }, raises("cold"));
}

TEST(PoolShutdown, ResolvesEveryAcceptedTaskAndClosesEveryDevice) {
    Journal journal;
    PoolOptions options = with({"cuda:0", "cuda:1"});
    options.trim_every = 1;
    device_in(options, 0).close = [] { throw std::range_error("stuck"); };
    device_in(options, 1).close = journal.adder("closed");
    DevicePool pool(options);
    const TrimPause pause = pool.pause_trimming();
    Occupant slow(pool, 0);
    auto queued = pool.submit(0, journal.adder("ran"));
    pool.shutdown(false);
    EXPECT_THAT([&] { pool.submit(1, nothing); }, fails_with(ErrorCode::invalid_state, "has been shut down"));
    slow.release();
    ::testing::internal::CaptureStderr();
    pool.shutdown();
    pool.shutdown();
    ::testing::internal::GetCapturedStderr();
    EXPECT_TRUE(queued.done());
    EXPECT_THAT(journal.entries(), ElementsAre("ran", "closed"));
}

TEST(PoolShutdown, CanCancelWhatIsQueuedAndComeFromInsideATask) {
    auto pool = std::make_unique<DevicePool>(with({"cpu"}));
    Occupant last(*pool, "cpu", [&] {
        pool->shutdown(true, true);
        pool.reset();
    });
    auto queued = pool->submit_serial("cpu", [] { ADD_FAILURE(); });
    last.finish();
    EXPECT_TRUE(queued.cancelled() && queued.done());
}

TEST(PoolOfOwnDevices, MakesTheDeviceCurrentAndPinsOnlyTheWorker) {
    DevicePool pool({.devices = {"cpu", "cpu"}, .pin_cpu_workers = true});
    EXPECT_THAT(pool.keys(), ElementsAre("cpu"));
    pool.call("cpu", [] {
        EXPECT_EQ(&runtime::current_device(), &runtime::host_device());
        cpu_set_t mask;
        ASSERT_EQ(::sched_getaffinity(0, sizeof mask, &mask), 0);
        EXPECT_EQ(CPU_COUNT(&mask), 1);
        EXPECT_TRUE(CPU_ISSET(process_cores().at(0), &mask));
    });
}

TEST(PoolTraces, ShowWarmupsTasksAndSweeps) {
    PoolOptions options = with({"npu:0"});
    options.warmups["npu"].fn = [](const std::string&, WarmupScope) {};
    DevicePool pool(options);
    trace::Window window(100);
    pool.call("npu", nothing);
    pool.trim();
    std::vector<std::string> spans;
    for (const auto& span : window.close().host_spans) spans.push_back(span.category + (" " + span.name));
    EXPECT_THAT(spans, ::testing::UnorderedElementsAre("warmup npu:0", "task npu:0", "sweep trim"));
}

}  // namespace
}  // namespace muster::testing

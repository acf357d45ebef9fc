#include <array>
#include <atomic>
#include <tuple>

#include "capi/handles.hpp"
#include "muster/c/pool.h"
#include "pool/support.hpp"

namespace muster::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

template <char Letter>
muster_error* note(void* journal) {
    static_cast<Journal*>(journal)->add({Letter});
    return nullptr;
}

muster_error* break_down(void*) { return muster_error_create(MUSTER_ERROR_IO, "the disk is full"); }

TEST(CPool, RunsTasksWithItsDevicesWarmupsAndCounters) {
    Journal journal;
    const muster_external_device npu{sizeof npu, "npu:2", note<'a'>, note<'s'>,
                                     note<'t'>,  nullptr, note<'c'>, &journal};
    const muster_worker_count alias{"io:cpu", 1};
    const auto warm = [](void* user, const char* device, muster_warmup_scope phase) -> muster_error* {
        static_cast<Journal*>(user)->add(device + std::string(phase == MUSTER_WARMUP_THREAD ? " thread" : " device"));
        return nullptr;
    };
    const muster_warmup warmup{sizeof warmup, "npu", warm, &journal, MUSTER_WARMUP_THREAD};
    const muster_pool_options options{sizeof options, "cpu", &npu, 1, &alias, 1, &warmup, 1};
    muster_pool* pool = nullptr;
    ok(muster_pool_create(&options, &pool));

    const muster_task_options after{sizeof after, 1, note<'e'>, [](void* user) { note<'r'>(user); }};
    ok(muster_pool_submit(pool, "2", note<'x'>, &journal, &after, nullptr));
    ok(muster_pool_wait(pool, nullptr));
    fails(muster_pool_call(pool, "io", break_down, nullptr), "the disk is full", MUSTER_ERROR_IO);

    muster_pool_stats stats{sizeof stats};
    ok(muster_pool_get_stats(pool, &stats));
    EXPECT_EQ(std::tuple(stats.key_count, stats.completed, stats.threshold), std::tuple(3, 2, 50));
    muster_pool_key_stats key{sizeof key};
    ok(muster_pool_get_key_stats(pool, 1, &key));
    EXPECT_EQ(std::tuple(std::string(key.key), key.index, key.until_trim), std::tuple("npu:2", 2, 49));
    std::array<char, 4> start{};
    size_t length = 0;
    ok(muster_pool_table(pool, start.data(), start.size(), &length));
    EXPECT_STREQ(start.data(), "key");
    EXPECT_GT(length, 100);

    ok(muster_pool_pause_trimming(pool));
    ok(muster_pool_trim(pool));
    ok(muster_pool_resume_trimming(pool));
    ok(muster_pool_synchronize(pool));
    muster_pool_free(pool);
    EXPECT_THAT(journal.entries(), ElementsAre("e", "a", "npu:2 thread", "x", "r", "t", "s", "c"));
}

TEST(CPool, HasFuturesLocksAndErrorsForMisuse) {
    Journal journal;
    muster_pool* pool = nullptr;
    muster_pool_options options{1, "cpu"};
    fails(muster_pool_create(&options, &pool), "the size in the options");
    options.size = sizeof options;
    ok(muster_pool_create(&options, &pool));
    fails(muster_pool_submit(pool, "cuda", break_down, nullptr, nullptr, nullptr), "'cuda' is not in the pool");
    fails(muster_pool_submit(pool, "cpu", nullptr, nullptr, nullptr, nullptr), "the function is null");
    fails(muster_pool_wait(nullptr, nullptr), "the pool is null");
    fails(muster_error_create(0, "fine"), "0 is not the code of an error");
    fails(muster_pool_resume_trimming(pool), "not paused", MUSTER_ERROR_INVALID_STATE);
    fails(muster_pool_read_unlock(pool, "cpu"), "does not hold it", MUSTER_ERROR_INVALID_STATE);

    ok(muster_pool_lock(pool, nullptr));
    ok(muster_pool_read_lock(pool, "cpu"));
    muster_future *unwanted = nullptr, *failing = nullptr;
    const muster_task_options releasing{sizeof releasing, 0, nullptr, [](void* user) { note<'r'>(user); }};
    ok(muster_pool_submit(pool, "cpu", note<'x'>, &journal, &releasing, &unwanted));
    ok(muster_pool_submit(pool, "cpu", break_down, nullptr, nullptr, &failing));
    int answer = -1;
    ok(muster_future_wait_for(failing, 0.001, &answer));
    EXPECT_EQ(answer, 0);
    fails(muster_future_result(failing), "would deadlock", MUSTER_ERROR_INVALID_STATE);
    ok(muster_future_cancel(unwanted, &answer));
    EXPECT_EQ(answer, 1);
    ok(muster_pool_read_unlock(pool, "cpu"));
    ok(muster_pool_unlock(pool, nullptr));
    ok(muster_pool_shutdown(pool, 1, 0));
    fails(muster_pool_call(pool, "cpu", break_down, nullptr), "has been shut down", MUSTER_ERROR_INVALID_STATE);
    muster_pool_free(pool);

    for (int i = 0; i < 2; ++i) fails(muster_future_result(failing), "the disk is full", MUSTER_ERROR_IO);
    fails(muster_future_result(unwanted), "cancelled", MUSTER_ERROR_CANCELLED);
    muster_future_free(failing);
    muster_future_free(unwanted);
    EXPECT_THAT(journal.entries(), ElementsAre("r"));
}

TEST(CPool, MapsEveryItemOnceInRangesThatFit) {
    const muster_pool_options options{sizeof options, "cpu"};
    muster_pool* pool = nullptr;
    ok(muster_pool_create(&options, &pool));
    std::array<int, 100> visits{};
    const auto visit = [](void* user, const char*, int64_t begin, int64_t end) -> muster_error* {
        if (end - begin > 30) return muster_error_create(MUSTER_ERROR_OUT_OF_MEMORY, "too many");
        for (int64_t i = begin; i < end; ++i) ++static_cast<int*>(user)[i];
        return nullptr;
    };
    ok(muster_pool_map(pool, nullptr, 100, visit, visits.data(), 0, 1));
    EXPECT_THAT(visits, Each(1));
    fails(muster_pool_map(pool, "cpu", 1, visit, nullptr, 0, UINT64_MAX), "no device has room",
          MUSTER_ERROR_OUT_OF_MEMORY);
    muster_pool_free(pool);
}

TEST(PoolMap, GivesResultsInItemOrderThoughDevicesFail) {
    PoolOptions options = with({"npu:0", "npu:1", "npu:2", "cpu"}, {{"cpu", 2}});
    device_in(options, 2).activate = [] { throw Error(ErrorCode::device_unavailable, "no context"); };
    DevicePool pool(options);
    const auto ranges = pool.map(1000, [](const std::string& device, ItemRange range) {
        if (device == "npu:1") throw Error(ErrorCode::device_lost, "fell off the bus");
        return range;
    });
    std::int64_t next = 0;
    for (const ItemRange range : ranges) EXPECT_EQ(range.begin, std::exchange(next, range.end));
    EXPECT_EQ(next, 1000);
    EXPECT_THROW(pool.map(9, [](const std::string&, ItemRange) { throw std::range_error("mine"); }), std::range_error);
}

TEST(PoolMap, CompletesInsideATaskAndReportsADeadlockUnderALock) {
    DevicePool pool(with({"cpu"}));
    std::atomic<std::int64_t> items = 0;
    const auto count = [&](const std::string&, ItemRange range) { items += range.size(); };
    pool.call("cpu", [&] { pool.map(50, count); });
    EXPECT_EQ(items, 50);
    const DeviceLock lock = pool.lock();
    EXPECT_THAT([&] { pool.map(50, count); }, would_deadlock());
}

}  // namespace
}  // namespace muster::testing

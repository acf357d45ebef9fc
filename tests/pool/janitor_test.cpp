#include <chrono>
#include <condition_variable>
#include <memory>
#include <stdexcept>

#include "pool/core.hpp"
#include "pool/reports.hpp"
#include "pool/support.hpp"

namespace muster::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Stands still until it is told to move.
class ManualClock final : public pool::Clock {
public:
    pool::Time now() override { return now_; }

    void sleep(std::condition_variable& alarm, std::unique_lock<std::mutex>& lock, std::optional<pool::Time>) override {
        if (naps_++ == 0) {
            alarm_ = &alarm;
            mutex_ = lock.mutex();
            first_nap_.count_down();
        }
        napping_.notify_all();
        alarm.wait(lock);
    }

    /// Returns when the janitor has done all that it will do at the new time.
    void advance(pool::Duration time = {}) {
        first_nap_.wait();
        std::unique_lock lock(*mutex_);
        now_ += time;
        alarm_->notify_one();
        napping_.wait(lock, [&, before = naps_] { return naps_ > before; });
    }

private:
    pool::Time now_;
    int naps_ = 0;
    std::latch first_nap_{1};
    std::mutex* mutex_ = nullptr;
    std::condition_variable* alarm_ = nullptr;
    std::condition_variable napping_;
};

class Janitor : public ::testing::Test {
protected:
    Janitor() {
        options.trim_every = 3;
        device_in(options, 0).trim = trims.adder("cuda:0");
        device_in(options, 1).trim = trims.adder("cuda:1");
        device_in(options, 2).trim = trims.adder("cpu");
    }

    DevicePool start() { return pool::Access::make(options, clock); }

    static void run(DevicePool& pool, const PoolTarget& target, int tasks) {
        for (int i = 0; i < tasks; ++i) pool.call(target, nothing);
    }

    Journal trims;
    PoolOptions options = with({"cuda:0", "cuda:1", "cpu"}, {{"cuda:0", 2}, {"io:cuda:0", 1}});
    std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>();
};

TEST_F(Janitor, ExistsOnlyWithAnAcceleratorAndAThreshold) {
    const auto has_janitor = [](const std::string& key, int threshold) {
        std::vector<std::jthread> threads;
        PoolOptions given = with({key});
        given.trim_every = threshold;
        given.hooks.start = [&](const std::string&, std::function<void()> body) { threads.emplace_back(body); };
        const DevicePool pool(given);
        return threads.size() == 2;
    };
    EXPECT_TRUE(has_janitor("mps", 1));
    EXPECT_FALSE(has_janitor("mps", 0) || has_janitor("mps", -1) || has_janitor("cpu", 1));
}

TEST_F(Janitor, CountsPerPhysicalAcceleratorAndSweepsThemAllAfterAFixedWindow) {
    DevicePool pool = start();
    run(pool, "cpu", 9);
    run(pool, "cuda:0", 2);
    run(pool, "cuda:1", 2);
    clock->advance(1h);
    EXPECT_THAT(pool.snapshot().pending, IsEmpty());
    run(pool, "io", 1);
    clock->advance(19ms);
    run(pool, "cuda:1", 4);
    clock->advance();
    EXPECT_THAT(trims.entries(), IsEmpty());
    EXPECT_THAT(pool.snapshot().pending, ElementsAre("cuda:0", "cuda:1"));
    clock->advance(1ms);
    clock->advance(1h);
    EXPECT_THAT(trims.entries(), ElementsAre("cuda:0", "cuda:1"));
    run(pool, "io", 1);
    pool.wait();
    EXPECT_EQ(to_string(pool.snapshot()),
              "key        type  index  workers  in flight  completed  threshold  until trim\n"
              "cuda:0     cuda      0        2          0          2          3           2\n"
              "cuda:1     cuda      1        1          0          6          3           3\n"
              "cpu        cpu       -        1          0          9          -           -\n"
              "io:cuda:0  cuda      0        1          0          2          3           2\n"
              "total                         5          0         19\n"
              "passes: 1; pending: none");
}

TEST_F(Janitor, PostponesASweepToTheMinimumInterval) {
    options.trim_min_interval_seconds = 10;
    DevicePool pool = start();
    run(pool, 1, 3);
    clock->advance(20ms);
    run(pool, 1, 3);
    clock->advance(9999ms);
    EXPECT_EQ(pool.snapshot().passes, 1);
    clock->advance(1ms);
    EXPECT_EQ(pool.snapshot().passes, 2);
    EXPECT_THAT(pool.snapshot().last_sweep, HasSubstr("10.000 s after the last"));
}

TEST_F(Janitor, WaitsForTheLastPauseButAManualSweepDoesNot) {
    device_in(options, 2).synchronize = trims.adder("synchronized");
    device_in(options, 0).synchronize = [] { throw std::range_error("lost"); };
    DevicePool pool = start();
    {
        const TrimPause outer = pool.pause_trimming();
        pool.trim();
        EXPECT_THROW(pool.synchronize(), std::range_error);
        static_cast<void>(pool.pause_trimming());
        run(pool, 0, 3);
        clock->advance(1h);
        EXPECT_THAT(trims.entries(), ElementsAre("cuda:0", "cuda:1", "synchronized"));
    }
    clock->advance();
    EXPECT_EQ(pool.snapshot().passes, 2);
}

TEST_F(Janitor, LocksOneDeviceAtATimeAndOutlivesFailures) {
    DevicePool* running = nullptr;
    int probes = 0;
    device_in(options, 0).trim = [&] {
        EXPECT_FALSE(running->submit(0, nothing).wait_for(0.005));
        running->call(1, nothing);
        throw std::range_error("busy");
    };
    device_in(options, 0).memory_used = [&]() -> std::uint64_t { throw ++probes; };
    device_in(options, 1).memory_used = [] { return std::uint64_t{3} << 29; };
    DevicePool pool = start();
    running = &pool;
    ::testing::internal::CaptureStderr();
    run(pool, 1, 3);
    clock->advance(20ms);
    EXPECT_THROW(pool.trim(), std::range_error);
    EXPECT_THAT(::testing::internal::GetCapturedStderr(),
                HasSubstr("memory used: cuda:0 n/a (trimming failed: busy), cuda:1 1.5G\n"));
    EXPECT_THAT(trims.entries(), ElementsAre("cuda:1", "cuda:1"));
    EXPECT_EQ(probes, 1);
}

TEST_F(Janitor, HoldsTasksBackOnlyInTurnsAndSweepsABusyDeviceWhenItIsFree) {
    DevicePool pool = start();
    Occupant slow(pool, 0);
    run(pool, 1, 3);
    clock->advance(20ms);
    auto held = pool.submit(0, nothing);
    EXPECT_FALSE(held.wait_for(0.01));
    clock->advance(50ms);
    held.get();
    EXPECT_EQ(pool.snapshot().passes, 1);
    EXPECT_THAT(pool.snapshot().pending, ElementsAre("cuda:0"));

    run(pool, 1, 3);
    clock->advance(20ms);
    run(pool, 0, 5);
    EXPECT_THAT(trims.entries(), ElementsAre("cuda:1", "cuda:1"));
    slow.finish();
    pool.call(0, trims.adder("next task"));
    EXPECT_THAT(trims.entries(), ElementsAre("cuda:1", "cuda:1", "cuda:0", "next task"));
}

TEST_F(Janitor, LetsThroughAtOnceWhatATaskWaitsFor) {
    DevicePool pool = start();
    Occupant outer(pool, 0, [&] { EXPECT_TRUE(pool.submit("io", trims.adder("awaited")).wait_for(for_ever)); });
    run(pool, 1, 3);
    clock->advance(20ms);
    auto held = pool.submit(0, trims.adder("held back"));
    outer.finish();
    held.get();
    EXPECT_THAT(trims.entries(), ElementsAre("cuda:1", "awaited", "cuda:0", "held back"));
}

TEST_F(Janitor, GetsItsTurnUnderAContinuousLoad) {
    DevicePool pool(options);
    std::function<void()> again = [&] {
        if (pool.snapshot().passes < 3 || std::ranges::count(trims.entries(), "cuda:0") < 3) pool.submit(0, again);
    };
    for (int i = 0; i < 8; ++i) pool.submit(0, again);
    EXPECT_TRUE(pool.wait_for(for_ever));
    pool.shutdown(true, true);
}

TEST(SweepReport, IsOneLine) {
    const pool::SweepReport sweep{.number = 4,
                                  .when = std::chrono::system_clock::from_time_t(1'700'000'000),
                                  .duration = 12ms,
                                  .since_previous = 90s,
                                  .devices = {{"cuda:0", 3ULL << 29}, {"cuda:1", 2ULL << 30}, {"mps"}}};
    EXPECT_EQ(to_string(sweep),
              "sweep 4 at 2023-11-14T22:13:20Z took 0.012 s, 90.000 s after the last; "
              "memory used: cuda:0 1.5G, cuda:1 2G, mps n/a");
}

}  // namespace
}  // namespace muster::testing

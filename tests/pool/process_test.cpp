// Forking and exiting. ThreadSanitizer cannot follow a child that starts threads, so it leaves out the Fork suites.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "base/fork_safe_mutex.hpp"
#include "pool/support.hpp"

namespace muster::testing {
namespace {

/// Whether `check` holds in a forked child, which is killed if it hangs.
bool holds_in_a_child(const std::function<bool()>& check) {
    const pid_t child = ::fork();
    if (child == 0) {
        ::alarm(static_cast<unsigned>(for_ever));
        ::_exit(check() ? 0 : 1);
    }
    int status = -1;
    return ::waitpid(child, &status, 0) == child && status == 0;
}

TEST(ForkSafeMutexes, AreFreeInTheChildAndWhatTheyGuardIsWhole) {
    ForkSafeMutex outer(LockRank::planning), inner(LockRank::allocator);
    int outer_count = 0, inner_count = 0;
    std::vector<std::jthread> busy;
    for (int i = 0; i < 2; ++i) {
        busy.emplace_back([&](const std::stop_token& stop) {
            for (; !stop.stop_requested(); std::this_thread::yield()) {
                const std::scoped_lock lock(outer);
                ++outer_count;
                const ForkSafeMutex passing(LockRank::cache);
                std::this_thread::yield();
                const std::scoped_lock nested(inner);
                ++inner_count;
            }
        });
    }
    for (int round = 0; round < 10; ++round) {
        EXPECT_TRUE(holds_in_a_child([&] {
            const ForkSafeMutex made(LockRank::cache);
            return outer.try_lock() && inner.try_lock() && outer_count == inner_count;
        }));
    }
}

TEST(ForkedPools, RefuseAtOnceWhileNewOnesWork) {
    auto pool = std::make_unique<DevicePool>(with({"cuda:0", "cpu"}));
    auto finished = pool->submit("cuda", [] { return 3; });
    auto lock = std::make_unique<DeviceLock>(pool->wait_and_lock("cuda"));
    const Occupant busy(*pool, "cpu");
    auto queued = pool->submit("cpu", nothing);
    EXPECT_TRUE(holds_in_a_child([&] {
        const auto is_refusal = [](const std::function<void()>& call) {
            return ::testing::Value(call, fails_with(ErrorCode::invalid_state, "did not survive the fork"));
        };
        const bool refuses = is_refusal([&] { pool->submit("cpu", nothing); }) && is_refusal([&] { pool->wait(); }) &&
                             is_refusal([&] { pool->lock().unlock(); }) && is_refusal([&] { queued.get(); });
        lock.reset();
        pool.reset();
        return refuses && finished.get() == 3 && DevicePool(with({"cpu"})).call("cpu", [] { return true; });
    }));
}

TEST(ForkedProcesses, ExitWithAPoolThatIsStaticOrLeakedOrLeftFromATask) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto with_work = [](bool exit_in_task) {
        ::alarm(static_cast<unsigned>(for_ever));
        static DevicePool* const leaked = new DevicePool(with({"cpu"}));
        leaked->submit("cpu", [] { ::pause(); });
        static DevicePool pool(with({"cpu"}));
        for (int i = 0; i < 1000; ++i) pool.submit("cpu", nothing);
        if (exit_in_task) pool.call("cpu", [] { std::exit(7); });
        std::exit(7);
    };
    EXPECT_EXIT(with_work(false), ::testing::ExitedWithCode(7), "");
    EXPECT_EXIT(with_work(true), ::testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace muster::testing

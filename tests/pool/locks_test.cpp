#include <optional>
#include <stdexcept>

#include "pool/support.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

auto is_not_held() { return fails_with(ErrorCode::invalid_state, "does not hold it"); }

TEST(PoolLocks, StopOnlyTheirDevicesWithTheirAliasesAndNotSubmission) {
    DevicePool pool(with({"cuda:0", "cuda:1", "cpu"}, {{"io:cuda:0", 1}}));
    DeviceLock lock = pool.lock("io,cuda:0");
    auto own = pool.submit("cuda:0", nothing), alias = pool.submit("io", nothing);
    pool.call("cuda:1", nothing);
    EXPECT_FALSE(own.wait_for(0.02) || alias.done());
    lock.unlock();
    own.get();
    alias.get();

    const DeviceLock shared = pool.read_lock();
    pool.call("io", nothing);
}

TEST(PoolLocks, PreferWritersToNewReadersAndTasksButNotToHolders) {
    DevicePool pool(with({"cpu"}));
    Journal journal;
    DeviceLock first = pool.read_lock();
    Visitor writer([&] {
        const DeviceLock lock = pool.lock();
        journal.add("writer");
    });
    auto task = pool.submit("cpu", journal.adder("later"));
    Visitor reader([&] {
        const DeviceLock lock = pool.read_lock();
        journal.add("later");
    });
    pool.read_lock().unlock();
    EXPECT_THAT(journal.entries(), IsEmpty());
    first.unlock();
    reader.join();
    task.get();
    EXPECT_THAT(journal.entries(), ElementsAre("writer", "later", "later"));
}

TEST(PoolLocks, LetAWriterEnterAgainOrReadAndOnlyAHolderRelease) {
    DevicePool pool(with({"cuda:0", "cpu"}));
    DeviceLock outer = pool.lock("cpu");
    Visitor rival([&] {
        EXPECT_THAT([&] { outer.unlock(); }, is_not_held());
        EXPECT_THAT([&] { pool.release("cpu", LockMode::exclusive); }, is_not_held());
        pool.lock().unlock();
    });
    {
        const DeviceLock shared = pool.read_lock();
        const DeviceLock again = pool.lock("cpu");
    }
    pool.lock().unlock();
    EXPECT_THAT([&] { pool.release("all", LockMode::exclusive); }, is_not_held());
    EXPECT_FALSE(rival.finished());
    outer.unlock();
    EXPECT_THAT([&] { outer.unlock(); }, is_not_held());
    rival.join();
    pool.call("cpu", [&] { EXPECT_THAT([&] { pool.release("cpu", LockMode::shared); }, is_not_held()); });
}

TEST(PoolLocks, OfAGroupLeaveNothingHeldWhenTheWaitFails) {
    PoolOptions options = with({"cuda:0", "cuda:1"});
    const auto impatient = std::this_thread::get_id();
    options.hooks.poll = [&] {
        if (std::this_thread::get_id() == impatient) throw std::range_error("interrupted");
    };
    DevicePool pool(options);
    Occupant busy(pool, 1);
    EXPECT_THROW(pool.lock().unlock(), std::range_error);
    std::jthread([&] {
        pool.call(0, nothing);
        pool.lock("cuda:0").unlock();
        busy.finish();
    }).join();
}

TEST(PoolLocks, OfGroupsNamedInAnyOrderDoNotDeadlock) {
    DevicePool pool(with({"cuda:0", "cuda:1", "cpu"}, {{"a:cuda:1", 1}, {"z:cuda:0", 1}}));
    int guarded = 0;
    std::vector<std::jthread> threads;
    for (const char* scope : {"a,z", "cuda:1,cuda:0,a", "cpu,cuda", "all"}) {
        threads.emplace_back([&, scope] {
            for (int i = 0; i < 200; ++i) {
                const DeviceLock lock = pool.lock(scope);
                ++guarded;
            }
        });
    }
    threads.clear();
    EXPECT_EQ(guarded, 800);
}

TEST(PoolWaits, CoverAliasesThroughTheirFamilyOnly) {
    DevicePool pool(with({"cuda:0", "cpu"}, {{"io:cuda:0", 1}, {"io:cpu", 1}}));
    Occupant on_cuda(pool, "io:cuda:0");
    pool.wait("cuda:0,io:cpu,cpu");
    EXPECT_FALSE(pool.wait_for(0, "cuda") || pool.wait_for(0.001, "io") || pool.wait_for(0));
    Occupant on_cpu(pool, "io:cpu");
    EXPECT_FALSE(pool.wait_for(0, "cpu"));
    const auto queued = pool.submit("io:cpu", nothing);
    on_cpu.release();
    pool.wait("cpu");
    EXPECT_TRUE(queued.done());
}

TEST(PoolWaits, WithALockDrainFirstAndThenHold) {
    DevicePool pool(with({"cpu"}));
    Occupant busy(pool, "cpu");
    const auto before = pool.submit("cpu", nothing);
    const Visitor holder([&] {
        const DeviceLock lock = pool.wait_and_lock();
        EXPECT_TRUE(before.done());
        EXPECT_FALSE(pool.submit("cpu", nothing).wait_for(0.02));
    });
    busy.release();
}

TEST(PoolDeadlocks, UpgradingASharedLockIsAnError) {
    DevicePool pool(with({"cuda:0", "cpu"}, {{"io:cpu", 1}}));
    pool.call("io", [&] {
        EXPECT_THAT([&] { pool.lock().unlock(); }, would_deadlock());
        pool.lock("cuda").unlock();
        pool.read_lock().unlock();
    });
    const DeviceLock shared = pool.read_lock("cuda");
    EXPECT_THAT([&] { pool.lock("cuda").unlock(); }, would_deadlock());
    EXPECT_THAT([&] { pool.trim(); }, would_deadlock());
}

TEST(PoolDeadlocks, WaitingForWorkBehindOnesOwnLockOrTaskIsAnError) {
    DevicePool pool(with({"cuda:0", "cpu"}, {{"cpu", 2}}));
    pool.call("cpu", [&] {
        EXPECT_THAT([&] { pool.wait(); }, would_deadlock());
        pool.wait("cuda");
    });
    DeviceLock lock = pool.lock("cpu");
    pool.wait();
    EXPECT_THAT([&] { pool.call("cpu", [] { ADD_FAILURE(); }); }, would_deadlock());
    auto queued = pool.submit("cpu", nothing);
    EXPECT_THAT([&] { queued.get(); }, would_deadlock());
    EXPECT_THAT([&] { pool.wait(); }, would_deadlock());
    EXPECT_THAT([&] { pool.shutdown(); }, would_deadlock());
    lock.unlock();
    queued.get();
}

TEST(PoolDeadlocks, ATaskThatArrivesDuringADrainCanCloseOne) {
    DevicePool pool(with({"cuda:0", "cpu"}));
    Occupant busy(pool, "cuda");
    Visitor holder([&] {
        const DeviceLock lock = pool.lock("cpu");
        EXPECT_THAT([&] { pool.wait(); }, would_deadlock());
    });
    pool.submit("cpu", nothing).get();
}

int fibonacci(DevicePool& pool, int n) {
    if (n < 2) return n;
    auto first = pool.submit("cpu", [&, n] { return fibonacci(pool, n - 1); });
    return pool.call("cpu", [&, n] { return fibonacci(pool, n - 2); }) + first.get();
}

TEST(PoolDeadlocks, AWorkerRunsTheQueuedTaskThatItWaitsFor) {
    for (const int workers : {1, 3}) {
        DevicePool pool(with({"cpu"}, {{"cpu", workers}}));
        EXPECT_EQ(pool.call("cpu", [&] { return fibonacci(pool, 12); }), 144);
    }
}

TEST(PoolDeadlocks, ANestedTaskHasAWarmThreadOfItsOwnAndNoneOfTheLocksOfItsCaller) {
    static thread_local int state = 0;
    for (const int workers : {1, 2}) {
        PoolOptions options = with({"cuda:0", "cpu"}, {{"cpu", workers}});
        options.warmups["cpu"] = {[](const std::string&, WarmupScope) { state = 1; }, WarmupScope::thread};
        DevicePool pool(options);
        pool.call("cpu", [&] {
            state = 2;
            EXPECT_EQ(pool.call("cpu", [] { return state; }), 1);
            const DeviceLock lock = pool.lock("cuda");
            EXPECT_THAT([&] { pool.call("cpu", [&] { pool.lock("cuda").unlock(); }); }, would_deadlock());
            EXPECT_EQ(state, 2);
        });
    }
}

TEST(PoolDeadlocks, SerialTasksKeepTheirOrderWhenHelpedAndNeverNest) {
    DevicePool pool(with({"cpu"}));
    Journal journal;
    pool.call("cpu", [&] {
        pool.submit_serial("cpu", journal.adder("first"));
        pool.submit_serial("cpu", journal.adder("second")).get();
    });
    EXPECT_THAT(journal.entries(), ElementsAre("first", "second"));
    pool.submit_serial("cpu", [&] { EXPECT_THAT([&] { pool.submit_serial("cpu", nothing).get(); }, would_deadlock()); })
        .get();
}

TEST(PoolDeadlocks, ACycleThroughTwoDevicesOrAWarmupIsAnError) {
    PoolOptions options = with({"cuda:0", "cuda:1", "cpu"}, {{"cpu", 2}});
    std::optional<DevicePool> pool;
    options.warmups["cpu"].fn = [&](const std::string&, WarmupScope) { pool->call("cpu", nothing); };
    pool.emplace(options);
    EXPECT_THAT([&] { pool->call("cpu", nothing); }, would_deadlock());

    // Whichever of the two blocks last is told.
    std::atomic<int> refusals = 0;
    const auto counting = [&](const std::function<void()>& wait) {
        try {
            wait();
        } catch (const Error& error) {
            refusals += error.code() == ErrorCode::invalid_state ? 1 : 100;
        }
    };
    const auto inner = [&] { counting([&] { pool->call(0, nothing); }); };
    pool->call(0, [&] { counting([&] { pool->call(1, inner); }); });
    pool->wait();
    EXPECT_EQ(refusals, 1);
}

TEST(PoolDeadlocks, TakingLocksInOppositeOrdersIsAnError) {
    DevicePool pool(with({"cuda:0", "cuda:1"}));
    DeviceLock mine = pool.lock("cuda:0");
    std::atomic<int> refusals = 0;
    const auto take = [&](const char* scope) {
        try {
            pool.lock(scope).unlock();
        } catch (const Error&) {
            ++refusals;
        }
    };
    Visitor other([&] {
        const DeviceLock theirs = pool.lock("cuda:1");
        take("cuda:0");
    });
    take("cuda:1");
    mine.unlock();
    other.join();
    EXPECT_EQ(refusals, 1);
}

TEST(PoolDeadlocks, WhatAHolderWaitsForOvertakesAWaitingWriter) {
    DevicePool pool(with({"cuda:0", "cpu"}, {{"cuda:0", 2}}));
    Journal journal;
    Occupant holder(pool, "cuda", [&] {
        pool.call("cpu", [&] {
            pool.read_lock("cuda").unlock();
            pool.call("cuda", journal.adder("awaited"));
        });
    });
    Visitor writer([&] {
        const DeviceLock lock = pool.lock();
        journal.add("writer");
    });
    auto unrelated = pool.submit("cuda", journal.adder("unrelated"));
    holder.finish();
    unrelated.get();
    EXPECT_THAT(journal.entries(), ElementsAre("awaited", "writer", "unrelated"));
}

}  // namespace
}  // namespace muster::testing

#include "schedule/dispatch.hpp"

#include <rapidcheck.h>

#include <atomic>
#include <climits>
#include <mutex>
#include <set>
#include <thread>

#include "schedule/simulation.hpp"
#include "support/errors.hpp"

namespace muster::schedule {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// The time that the devices would take together if no chunk had an overhead, over the time that they took.
double efficiency(int64_t items, const std::vector<MadeUp>& devices, bool rounds_sizes = true) {
    const Simulation run(items, devices, rounds_sizes);
    EXPECT_TRUE(run.is_complete());
    double low = 0;
    double high = run.now;
    for (int step = 0; step < 50; ++step) {
        const double end = (low + high) / 2;
        double done = 0;
        for (const MadeUp& device : devices) {
            const double early = std::min(end, device.slows_at);
            done += device.workers * (early + (end - early) / device.slows_by) / device.item_seconds;
        }
        (done < static_cast<double>(items) ? low : high) = end;
    }
    return high / run.now;
}

auto failing(Failure failure, int from = 0, int until = INT_MAX) {
    return [=](int chunk, Range) { return chunk >= from && chunk < until ? std::optional(failure) : std::nullopt; };
}

auto holding(int64_t items) {
    return [=](int, Range range) { return range.size() > items ? std::optional(Failure::memory) : std::nullopt; };
}

TEST(Dispatcher, ReachesTheSumOfUnequalSpeedsThatItWasNotTold) {
    for (const double ratio : {1, 4, 20, 500}) {
        for (const int depth : {1, 2}) {
            const MadeUp fast{.item_seconds = 1e-3, .overhead = 1e-3, .depth = depth};
            const MadeUp slow{.item_seconds = ratio * 1e-3, .overhead = 1e-3, .depth = depth};
            EXPECT_GT(efficiency(2000, {slow, fast}), 0.95) << ratio << " at depth " << depth;
        }
    }
    EXPECT_GT(efficiency(2000, {{.item_seconds = 8e-3, .workers = 4}, {.item_seconds = 1e-3}}, false), 0.95);
}

TEST(Dispatcher, FollowsADeviceThatSlowsDownAtAnyTime) {
    for (const double ratio : {1, 4, 20}) {
        for (const size_t slowing : {0, 1}) {
            for (int percent = 5; percent < 100; percent += 10) {
                std::vector<MadeUp> devices{{.item_seconds = 1e-3, .overhead = 2e-4, .depth = 2},
                                            {.item_seconds = ratio * 1e-3, .overhead = 2e-4, .depth = 2}};
                devices[slowing].slows_at = percent * 0.02 * ratio / (ratio + 1);
                devices[slowing].slows_by = 4;
                EXPECT_GT(efficiency(2000, devices), 0.93)
                    << ratio << ", " << slowing << " slows at " << percent << "%";
            }
        }
    }
}

TEST(Dispatcher, LearnsThatEveryChunkIsDear) {
    const MadeUp device{.item_seconds = 1e-4, .overhead = 0.01};
    EXPECT_GT(efficiency(20000, {device, device}), 0.88);
    EXPECT_LT(Simulation(20000, {device, device}).taken[0].size(), 14U);
}

TEST(Dispatcher, OneStallDoesNotStarveADevice) {
    for (int chunk = 0; chunk < 8; ++chunk) {
        // It loses 1 s of the 1.5 s that the job then takes, and must get nearly all that it can do in the rest.
        const Simulation run(2000, {{}, {.stalls_in = chunk, .stall = 1}});
        EXPECT_GT(run.items_of(1), 450) << chunk;
    }
}

TEST(Dispatcher, ChunksShrinkAndHaveFewSizes) {
    const Simulation run(5000, {{.overhead = 1e-4}, {.overhead = 1e-4}}, true);
    const std::vector<Range>& chunks = run.taken[0];
    EXPECT_LT(chunks.back().size() * 20, std::ranges::max(chunks, {}, &Range::size).size());
    std::set<int64_t> sizes;
    for (const Range& chunk : chunks) sizes.insert(chunk.size());
    EXPECT_LE(sizes.size(), 17U);
}

TEST(Dispatcher, ALoneWorkerTakesEvenChunksThatFit) {
    const auto chunks_of = [](int64_t capacity) { return Simulation(100, {{.capacity = capacity}}).taken[0]; };
    EXPECT_EQ(chunks_of(100).size(), 1U);
    EXPECT_THAT(chunks_of(30), Each(::testing::Property(&Range::size, 25)));
}

TEST(Dispatcher, WaitsForABusyWorkerOnlyIfItsShareIsGuaranteed) {
    const Simulation unheld(50, {{}, {.answers_at = 100}});
    EXPECT_EQ(unheld.items_of(0), 50);
    EXPECT_LT(unheld.now, 1);
    const Simulation held(50, {{}, {.role = Role::guaranteed, .answers_at = 3}});
    EXPECT_EQ(held.items_of(1), 1);
}

TEST(Recovery, OutOfMemoryMeansTrimThenSmallerChunksThenAnotherDevice) {
    const Simulation once(64, {{.fault = failing(Failure::memory, 0, 1)}});
    EXPECT_THAT(once.taken[0], Each(::testing::Property(&Range::size, 64)));
    EXPECT_THAT(once.outcome.notes, ElementsAre("gpu:0 ran out of memory, and was trimmed"));

    const Simulation small(64, {{.fault = holding(20)}, {.role = Role::standby}});
    EXPECT_TRUE(small.is_complete());
    EXPECT_EQ(small.outcome.shares[0].capacity, 16);
    EXPECT_EQ(small.items_of(1), 0);
    EXPECT_THAT(small.outcome.notes, ElementsAre(HasSubstr("smaller chunks")));

    const Simulation full(64, {{.fault = holding(0)}, {.role = Role::standby}});
    EXPECT_EQ(full.items_of(1), 64);
    EXPECT_EQ(full.taken[0].back().size(), 1);
    EXPECT_THAT(full.outcome.notes, ElementsAre("gpu:0 was retired: fault on 0"));
}

TEST(Recovery, OnlyTheUnfinishedChunksOfALostDeviceAreRedone) {
    const Simulation run(1000, {{}, {.fault = failing(Failure::device, 4)}});
    EXPECT_TRUE(run.is_complete());
    ASSERT_EQ(run.taken[1].size(), 5U);
    EXPECT_GT(run.items_of(1), 50);
    EXPECT_EQ(run.outcome.shares[1].chunks, 4);
}

TEST(Recovery, ADeviceMayFailOnceButNotTwice) {
    const Simulation once(1000, {{}, {.fault = failing(Failure::transient, 2, 3)}});
    EXPECT_GT(once.items_of(1), 400);
    EXPECT_THAT(once.outcome.notes, ElementsAre("gpu:1 failed and was tried again: fault on 1"));
    EXPECT_TRUE(Simulation(1000, {{}, {.fault = failing(Failure::transient, 2, 4)}}).outcome.shares[1].is_retired);
}

TEST(Recovery, TheJobFailsWithTheCause) {
    const auto fails = [](const Simulation& run, const std::string& cause) {
        ASSERT_TRUE(run.outcome.error);
        EXPECT_THAT([&] { std::rethrow_exception(run.outcome.error); },
                    testing::fails_with(ErrorCode::device_error, cause));
    };
    fails({1000, {{.fault = failing(Failure::device, 1)}, {.fault = failing(Failure::device, 2)}}}, "fault on 1");
    const Simulation fatal(1000, {{.fault = failing(Failure::fatal, 1)}, {}});
    fails(fatal, "fault on 0");
    EXPECT_LT(fatal.items_of(1), 200);
}

TEST(Recovery, EveryItemIsDeliveredOnceWhileOneDeviceIsSound) {
    EXPECT_TRUE(rc::check([] {
        const auto any = [](int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); };
        std::vector<MadeUp> devices(static_cast<size_t>(any(1, 4)));
        for (MadeUp& device : devices) {
            device = {any(1, 50) * 1e-4, any(0, 3) * 1e-3, any(1, 3),
                      any(1, 2),         any(1, 100),      static_cast<Role>(any(0, 2))};
            const int first = any(0, 6);
            if (any(0, 1) == 1) device.fault = failing(static_cast<Failure>(any(0, 2)), first, first + any(1, 12));
            if (any(0, 4) == 0) device.fault = holding(any(0, 9));
        }
        devices[any(0, static_cast<int>(devices.size()) - 1)].fault = nullptr;
        if (devices[0].role == Role::standby) devices[0].role = Role::optional;
        const Simulation run(any(0, 200), devices, any(0, 1) == 1);
        RC_ASSERT(run.is_complete());
        for (size_t device = 0; device < devices.size(); ++device) {
            for (const Range& chunk : run.taken[device])
                RC_ASSERT(chunk.size() > 0 && chunk.size() <= devices[device].capacity);
        }
    }));
}

/// Gives each turn a thread of its own.
class Threads : public ::testing::Test {
protected:
    Threads() {
        job.participants = {{.key = "cpu", .runs_on_caller = true}, {.key = "gpu", .role = Role::guaranteed}};
        callbacks.post = [this](size_t, Turn turn) {
            const std::scoped_lock lock(mutex);
            threads.emplace_back(std::move(turn), nullptr);
        };
        callbacks.run = [this](size_t, Range items) { deliver(items); };
    }

    void deliver(Range items) {
        for (int64_t item = items.begin; item < items.end; ++item) ++deliveries[item];
    }

    Job job{.items = {0, 300}};
    Callbacks callbacks;
    std::vector<int> deliveries = std::vector<int>(300);
    std::mutex mutex;
    std::vector<std::jthread> threads;
};

TEST_F(Threads, TheCallerWorksBesideTheWorkersAndTrimsAfterRunningOut) {
    const auto caller = std::this_thread::get_id();
    std::atomic<int> trims = 0;
    callbacks.trim = [&](size_t device) { trims += static_cast<int>(device); };
    callbacks.run = [&](size_t device, Range items) {
        EXPECT_EQ(device == 0, std::this_thread::get_id() == caller);
        if (device == 1 && trims == 0) throw std::bad_alloc();
        deliver(items);
    };
    EXPECT_FALSE(dispatch(job, callbacks).error);
    EXPECT_THAT(deliveries, Each(1));
    EXPECT_EQ(trims, 1);
}

TEST_F(Threads, ATurnThatIsRefusedDroppedOrNotPostedRetiresItsDevice) {
    const auto notes_with = [&](auto post) {
        callbacks.post = post;
        const Outcome outcome = dispatch(job, callbacks);
        EXPECT_EQ(outcome.shares[0].items, 300);
        return outcome.notes;
    };
    const auto refuse = [&](size_t, Turn turn) {
        threads.emplace_back(std::move(turn), std::make_exception_ptr(std::runtime_error("no warm-up")));
    };
    EXPECT_THAT(notes_with(refuse), ElementsAre("gpu was retired: no warm-up"));
    EXPECT_THAT(notes_with([](size_t, const Turn&) {}), ElementsAre(HasSubstr("dropped")));
    EXPECT_THAT(notes_with([](size_t, const Turn&) { throw std::runtime_error("shut"); }),
                ElementsAre(HasSubstr("shut")));
}

TEST_F(Threads, ALateTurnDoesNothingAndAWaitingCallerCanGiveUp) {
    std::vector<Turn> late;
    callbacks.post = [&](size_t, Turn turn) { late.push_back(std::move(turn)); };
    callbacks.while_waiting = [] { throw Error(ErrorCode::cancelled, "interrupted"); };
    const Outcome outcome = dispatch(job, callbacks);
    ASSERT_TRUE(outcome.error);
    EXPECT_THAT([&] { std::rethrow_exception(outcome.error); },
                testing::fails_with(ErrorCode::cancelled, "interrupted"));
    callbacks.run = [](size_t, Range) { ADD_FAILURE() << "the job is over"; };
    ASSERT_EQ(late.size(), 1U);
    late[0](nullptr);
}

}  // namespace
}  // namespace muster::schedule

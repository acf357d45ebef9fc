// Many threads do everything at once, until one of them shuts the pool down.

#include <array>
#include <memory>
#include <random>
#include <stdexcept>

#include "pool/support.hpp"

namespace muster::testing {
namespace {

constexpr std::array keys = {"cuda:0", "cuda:1", "cpu", "io:cuda:0"};
constexpr std::array device_of_key = {0, 1, 2, 0};
constexpr int clients = 6;
constexpr int rounds = 16;
constexpr std::uint64_t tasks_per_round = 64'000;
constexpr auto relaxed = std::memory_order_relaxed;  // so that the test's own counting hides no race

struct Tally {
    std::atomic<std::uint64_t> accepted = 0, completed = 0, cancelled = 0;
};

struct Guarded {
    std::atomic<int> readers = 0;
    int version = 0;  // written under the exclusive lock, read under the shared one

    void read() {
        readers.fetch_add(1, relaxed);
        if (version % 2 != 0) ADD_FAILURE() << "a reader beside a writer";
    }
    void stop_reading() { readers.fetch_sub(1, relaxed); }
    void write() {
        ++version;
        std::this_thread::yield();
        if (readers.load(relaxed) != 0 || version++ % 2 == 0) ADD_FAILURE() << "a writer beside another holder";
    }
};

class Round {
public:
    explicit Round(unsigned seed) : pool_(options()) {
        std::vector<std::jthread> threads;
        for (int client = 0; client < clients; ++client) threads.emplace_back([=, this] { act(seed, client); });
    }

    /// Gives the number of tasks.
    std::uint64_t check() {
        pool_.shutdown();
        const PoolSnapshot end = pool_.snapshot();
        EXPECT_EQ(end.in_flight, 0);
        EXPECT_GT(end.passes, 0);
        for (size_t key = 0; key < keys.size(); ++key) {
            EXPECT_EQ(end.keys[key].completed, tallies_[key].completed);
            EXPECT_EQ(end.keys[key].cancelled, tallies_[key].cancelled);
            EXPECT_EQ(tallies_[key].completed + tallies_[key].cancelled, tallies_[key].accepted);
        }
        EXPECT_EQ(destroyed_, accepted_);
        return accepted_;
    }

private:
    enum class Kind : std::uint8_t { plain, throws, spawns, awaits, locks };

    struct Task final : PoolTask {
        Round* round = nullptr;
        int key = 0;
        Kind kind = Kind::plain;
        int other_key = 0;
        int serial_client = -1;
        std::uint64_t serial_number = 0;
        int runs = 0, drops = 0, publications = 0, announcements = 0;
        bool was_refused = false;

        ~Task() override {
            if (was_refused) return;
            const bool is_exact =
                runs == (cancelled() ? 0 : 1) && drops == 1 && publications == 1 && announcements == 1;
            if (!is_exact) ADD_FAILURE() << "a task was not resolved exactly once";
            round->destroyed_.fetch_add(1, relaxed);
        }
        void run() override {
            ++runs;
            round->perform(*this);
        }
        void drop_arguments() noexcept override { ++drops; }
        void publish() noexcept override {
            ++publications;
            if (!cancelled() && (take_error() != nullptr) != (kind == Kind::throws)) ADD_FAILURE() << "a wrong outcome";
            (cancelled() ? round->tallies_[key].cancelled : round->tallies_[key].completed).fetch_add(1, relaxed);
        }
        void announce() noexcept override { ++announcements; }
    };

    PoolOptions options() {
        PoolOptions made = with({"cuda:0", "cuda:1", "cpu"}, {{"cuda:0", 2}, {"cpu", 3}, {"io:cuda:0", 1}});
        made.trim_every = 500;
        made.trim_debounce_seconds = 0.0005;
        for (size_t i = 0; i < 2; ++i) device_in(made, i).trim = [this, i] { guarded_[i].write(); };
        made.warmups["default"] = {[](const std::string&, WarmupScope) {}, WarmupScope::thread_and_device};
        return made;
    }

    /// Null once the pool has been shut down.
    std::shared_ptr<Task> submit(int key, Kind kind, int other_key = 0, int serial_client = -1,
                                 bool has_event = false) {
        auto task = std::make_shared<Task>();
        task->round = this;
        task->key = key;
        task->kind = kind;
        task->other_key = other_key;
        task->serial_client = serial_client;
        task->serial_number = accepted_.load(relaxed);
        try {
            pool_.enqueue(keys[key], task, {serial_client >= 0, has_event ? nothing : std::function<void()>()});
        } catch (const Error& error) {
            EXPECT_EQ(error.code(), ErrorCode::invalid_state);
            task->was_refused = true;
            return nullptr;
        }
        tallies_[key].accepted.fetch_add(1, relaxed);
        accepted_.fetch_add(1, relaxed);
        return task;
    }

    /// For calls that may close a cycle, which must be reported and never hang.
    static void risk(const std::function<void()>& call) {
        try {
            call();
        } catch (const Error& error) {
            EXPECT_THAT(error.what(), ::testing::HasSubstr("would deadlock"));
        }
    }

    void perform(Task& task) {
        if (task.serial_client >= 0) {
            std::uint64_t& next = serial_floor_[task.key][task.serial_client];
            if (task.serial_number < std::exchange(next, task.serial_number + 1)) ADD_FAILURE() << "out of order";
        }
        Guarded& device = guarded_[device_of_key[task.key]];
        device.read();
        if (task.kind == Kind::spawns || task.kind == Kind::awaits) {
            const auto child = submit(task.other_key, Kind::plain);
            if (child && task.kind == Kind::awaits) risk([&] { child->wait(); });
        } else if (task.kind == Kind::locks) {
            risk([&] { write_to(task.other_key); });
        }
        device.stop_reading();
        if (task.kind == Kind::throws) throw std::range_error("thrown");
    }

    void write_to(int key, bool drain = false) {
        const DeviceLock lock = drain ? pool_.wait_and_lock(keys[key]) : pool_.lock(keys[key]);
        guarded_[device_of_key[key]].write();
    }

    void act(unsigned seed, int client) {
        std::mt19937 random(seed * clients + client);
        const auto any_key = [&] { return static_cast<int>(random() % keys.size()); };
        while (accepted_.load(relaxed) < tasks_per_round || client != 0) {
            const int key = any_key();
            const auto choice = random() % 1000;
            const Kind kind = choice < 20   ? Kind::throws
                              : choice < 70 ? Kind::spawns
                              : choice < 76 ? Kind::awaits
                              : choice < 78 ? Kind::locks
                                            : Kind::plain;
            const auto task =
                submit(key, kind, any_key(), random() % 8 == 0 ? client : -1, key != 2 && random() % 50 == 0);
            if (!task) break;
            const auto next = random() % 4000;
            if (next < 300) task->cancel();
            if (next / 10 == 30) task->wait();
            if (next == 400) pool_.wait_for(0.001, keys[key]);
            if (next == 401) pool_.wait(keys[key]);
            if (next / 2 == 201) write_to(key, next % 2 == 0);
            if (next == 404) pool_.trim();
            if (next == 405) {
                const TrimPause pause = pool_.pause_trimming();
                const DeviceLock all = pool_.lock();
                for (Guarded& device : guarded_) device.write();
            }
            if (next == 406) {
                const DeviceLock shared = pool_.read_lock(keys[key]);
                guarded_[device_of_key[key]].read();
                risk([&] { task->wait(); });
                guarded_[device_of_key[key]].stop_reading();
            }
        }
        pool_.shutdown(random() % 2 == 0, seed % 2 == 0);
    }

    std::array<Tally, keys.size()> tallies_;
    std::array<Guarded, 3> guarded_;
    std::array<std::array<std::uint64_t, clients>, keys.size()> serial_floor_{};
    std::atomic<std::uint64_t> accepted_ = 0, destroyed_ = 0;
    DevicePool pool_;
};

TEST(PoolUnderStress, ResolvesOverAMillionTasksExactlyOnce) {
    std::uint64_t tasks = 0;
    for (unsigned seed = 0; seed < rounds && !HasFailure(); ++seed) tasks += Round(seed).check();
    EXPECT_GT(tasks, 1'000'000);
}

}  // namespace
}  // namespace muster::testing

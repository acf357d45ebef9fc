// Times empty tasks on one worker: bench_pool [ROUNDS [TASKS]]. Each line is a measure, a contender, and the seconds
// per task in one round. The pool section of `make compare` reads them.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "muster/pool.hpp"

#ifdef WITH_TBB
#include <tbb/task_arena.h>
#endif

namespace {

/// Submits `batch` tasks and then collects them, until there have been `tasks`.
template <class Submit>
double seconds_per_task(Submit submit, int tasks, int batch) {
    // The last contender's worker has stopped spinning by then.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::vector<decltype(submit(0))> futures;
    futures.reserve(batch);
    long sum = 0;
    const auto start = std::chrono::steady_clock::now();
    for (int first = 0; first < tasks; first += batch) {
        for (int i = first; i < first + batch; ++i) futures.push_back(submit(i));
        for (auto& future : futures) sum += future.get();
        futures.clear();
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (sum != static_cast<long>(tasks) * (tasks - 1) / 2) {
        std::fputs("a result is wrong\n", stderr);
        std::exit(1);
    }
    return elapsed.count() / tasks;
}

struct Contender {
    const char* name;
    std::function<double(int tasks, int batch)> time;
};

template <class Submit>
Contender contender(const char* name, Submit submit) {
    return {name, [=](int tasks, int batch) { return seconds_per_task(submit, tasks, batch); }};
}

}  // namespace

int main(int count, char** arguments) {
    const int rounds = count > 1 ? std::atoi(arguments[1]) : 32;
    const int tasks = count > 2 ? std::atoi(arguments[2]) : 20'000;
    if (rounds < 1 || tasks < 10) {
        std::fputs("usage: bench_pool [ROUNDS [TASKS]], with at least 1 round and 10 tasks\n", stderr);
        return 2;
    }

    muster::DevicePool pool({.devices = {"cpu"}});
    std::vector contenders = {contender("muster", [&](int i) { return pool.submit("cpu", [i] { return i; }); })};
#ifdef WITH_TBB
    tbb::task_arena arena(1, 0);  // one worker, and no slot for the caller
    contenders.push_back(contender("tbb", [&](int i) {
        // The functor must be callable as const.
        struct Task {
            mutable std::promise<int> promise;
            int value;
            void operator()() const { promise.set_value(value); }
        };
        Task task{{}, i};
        std::future<int> future = task.promise.get_future();
        arena.enqueue(std::move(task));
        return future;
    }));
#endif

    for (const Contender& each : contenders) each.time(tasks, tasks);
    for (int round = 0; round < rounds; ++round) {
        for (const Contender& each : contenders) {
            std::printf("throughput %s %.4e\n", each.name, each.time(tasks, tasks));
            std::printf("round_trip %s %.4e\n", each.name, each.time(tasks / 10, 1));
        }
        std::swap(contenders.front(), contenders.back());
    }
}

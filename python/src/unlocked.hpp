#pragma once

#include <Python.h>

#include <chrono>
#include <thread>
#include <utility>

namespace muster::python {

/// Makes a call of Python's C API that may take the interpreter lock. Before 3.14, Python ends a daemon thread that
/// does so during shutdown by unwinding its stack, which would abort the process. Wait for the exit, as later versions
/// do.
template <class Call>
auto or_wait_for_exit(Call call) noexcept {
    try {
        return call();
    } catch (...) {
        for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
}

/// Releases the interpreter lock for its lifetime. Use it in place of nanobind's gil_scoped_release, also as a
/// call_guard.
class Unlocked {
public:
    Unlocked() : state_(PyEval_SaveThread()) {}
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;

    ~Unlocked() {
        or_wait_for_exit([this] { PyEval_RestoreThread(state_); });
    }

private:
    PyThreadState* state_;
};

/// The result of `work`, which runs without the interpreter lock and so must not touch Python objects.
template <class Work>
auto unlocked(Work&& work) {
    const Unlocked guard;
    return std::forward<Work>(work)();
}

}  // namespace muster::python

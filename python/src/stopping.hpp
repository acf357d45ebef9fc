#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "muster/cancel.hpp"
#include "muster/error.hpp"
#include "unlocked.hpp"

namespace muster::python {

namespace nb = nanobind;

/// The arguments `timeout` and `cancel` of one call. On the main thread, signal handlers run during the call too, and
/// one that raises stops it.
class Stopping {
public:
    Stopping(nb::handle timeout, nb::handle cancel);
    Stopping(const Stopping&) = delete;
    Stopping& operator=(const Stopping&) = delete;
    ~Stopping() = default;

    const StopOptions& options() const { return options_; }

    /// Returns work(the options), without the interpreter lock.
    template <class Work>
    auto run(const Work& work) {
        try {
            return unlocked([&] { return work(options_); });
        } catch (const Error&) {
            if (raised_) std::rethrow_exception(raised_);
            throw;
        }
    }

private:
    StopOptions options_;
    std::exception_ptr raised_;
};

}  // namespace muster::python

#pragma once

// Calling Python from the pool's threads. They are Python's own threads, so each has one thread state for life.

#include <nanobind/nanobind.h>

#include <exception>
#include <memory>

namespace muster::python {

namespace nb = nanobind;

/// Holds the interpreter lock for its lifetime, whether or not the thread had it.
class Locked {
public:
    Locked();
    Locked(const Locked&) = delete;
    Locked& operator=(const Locked&) = delete;
    ~Locked();

private:
    PyGILState_STATE state_;
};

/// A worker keeps the interpreter lock from one task to the next, as any Python thread would: giving it up each time
/// costs more than a small task does. Inside a `Locked`, neither of these does anything.
void keep_interpreter_lock();
void stop_keeping_interpreter_lock();

// These need the interpreter lock. They never return in a daemon thread that Python ends while it shuts down.

/// Throws nb::python_error. `arguments` is a tuple, and `keywords` a dict or null.
nb::object call(nb::handle callable, nb::handle arguments, nb::handle keywords = {});
void drop(nb::object& object) noexcept;

/// A reference that can be copied and destroyed without the interpreter lock.
using SharedObject = std::shared_ptr<nb::object>;
SharedObject share(nb::handle object);

/// The Python exception for a C++ one.
nb::object exception_of(const std::exception_ptr& error);

}  // namespace muster::python

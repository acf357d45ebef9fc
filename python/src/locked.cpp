#include "locked.hpp"

#include <optional>
#include <utility>

#include "convert.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

thread_local int depth = 0;
thread_local std::optional<PyGILState_STATE> kept;

}  // namespace

Locked::Locked() : state_(or_wait_for_exit(PyGILState_Ensure)) { ++depth; }

Locked::~Locked() {
    --depth;
    PyGILState_Release(state_);
}

void keep_interpreter_lock() {
    if (depth == 0 && !kept) kept = or_wait_for_exit(PyGILState_Ensure);
}

void stop_keeping_interpreter_lock() {
    if (depth == 0 && kept) PyGILState_Release(*std::exchange(kept, std::nullopt));
}

nb::object call(nb::handle callable, nb::handle arguments, nb::handle keywords) {
    return checked(or_wait_for_exit([&] { return PyObject_Call(callable.ptr(), arguments.ptr(), keywords.ptr()); }));
}

void drop(nb::object& object) noexcept {
    or_wait_for_exit([&] { Py_XDECREF(object.release().ptr()); });
}

SharedObject share(nb::handle object) {
    return {new nb::object(nb::borrow(object)), [](nb::object* owned) {
                const Locked locked;
                drop(*owned);
                delete owned;
            }};
}

nb::object exception_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const nb::python_error& raised) {
        return nb::borrow(raised.value());
    } catch (...) {
        // Thrown through a bound function, it meets the module's translators.
        const nb::object thrower = nb::cpp_function([&] { std::rethrow_exception(error); });
        try {
            return thrower();
        } catch (const nb::python_error& translated) {
            return nb::borrow(translated.value());
        }
    }
}

}  // namespace muster::python

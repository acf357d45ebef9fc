#include "stopping.hpp"

#include "bindings.hpp"
#include "convert.hpp"
#include "locked.hpp"

namespace muster::python {
namespace {

unsigned long main_thread = 0;  // the only one on which Python runs signal handlers

}  // namespace

Stopping::Stopping(nb::handle timeout, nb::handle cancel) {
    if (!timeout.is_none()) options_.timeout = as_real(timeout, "timeout");
    if (!cancel.is_none()) {
        if (!nb::isinstance<CancelToken>(cancel)) wrong_type("cancel", "a CancelToken", cancel);
        options_.cancel = nb::cast<const CancelToken&>(cancel);
    }
    if (PyThread_get_thread_ident() != main_thread) return;
    options_.should_stop = [this] {
        const Locked locked;
        if (!raised_ && or_wait_for_exit(PyErr_CheckSignals) != 0)
            raised_ = std::make_exception_ptr(nb::python_error());
        return static_cast<bool>(raised_);
    };
}

void bind_stopping(nb::module_& module) {
    main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
    const auto note_fork = nb::cpp_function([] { main_thread = PyThread_get_thread_ident(); });
    nb::module_::import_("os").attr("register_at_fork")("after_in_child"_a = note_fork);
    nb::class_<CancelToken>(module, "CancelToken", "Stops the runs that were given it. A cancelled token stays so.")
        .def(nb::init<>())
        .def("cancel", &CancelToken::cancel, "From any thread. The runs raise CancelledError.")
        .def_prop_ro("cancelled", &CancelToken::is_cancelled);
}

}  // namespace muster::python

#include <nanobind/stl/optional.h>

#include <memory>
#include <optional>

#include "convert.hpp"
#include "locked.hpp"
#include "pool_parts.hpp"

namespace muster::python {
namespace {

/// Calls a function for a future of muster/_future.py. Once resolved it holds no Python object.
class PythonTask final : public PoolTask {
public:
    PythonTask(nb::handle future, nb::handle fn, nb::handle arguments, nb::handle keywords)
        : future_(nb::borrow(future)),
          fn_(nb::borrow(fn)),
          arguments_(nb::borrow(arguments)),
          keywords_(nb::borrow(keywords)) {}

private:
    void run() override {
        keep_interpreter_lock();
        const Locked locked;
        result_ = call(fn_, arguments_, keywords_);
    }

    void drop_arguments() noexcept override {
        const Locked locked;
        drop(fn_);
        drop(arguments_);
        drop(keywords_);
    }

    void publish() noexcept override {
        const Locked locked;
        static const nb::handle resolve = PyUnicode_InternFromString("_resolve");
        or_report([&] {
            const std::exception_ptr error = cancelled() ? nullptr : take_error();
            const nb::object raised = error ? exception_of(error) : nb::none();
            const nb::tuple outcome = nb::make_tuple(result_.is_valid() ? result_ : nb::none(), raised, cancelled());
            has_callbacks_ = call(nb::getattr(future_, resolve), outcome).is(nb::handle(Py_True));
        });
        drop(result_);
    }

    void announce() noexcept override {
        const Locked locked;
        if (has_callbacks_) or_report([&] { call(future_.attr("_run_callbacks"), nb::tuple()); });
        drop(future_);
    }

    template <class Work>
    void or_report(Work work) {
        try {
            work();
        } catch (nb::python_error& error) {
            error.discard_as_unraisable(future_);
        }
    }

    nb::object future_, fn_, arguments_, keywords_, result_;
    bool has_callbacks_ = false;
};

struct TaskHandle {
    std::shared_ptr<PoolTask> task;
};

TaskHandle submit(NativePool& self, nb::handle target, bool serial, nb::handle event, nb::handle future, nb::handle fn,
                  const nb::tuple& arguments, const nb::dict& keywords) {
    // The interpreter lock stays held: this waits for no Python code, and handing it over would cost far more.
    const auto task = std::make_shared<PythonTask>(future, fn, arguments, keywords);
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(target.ptr(), &size);
    if (text == nullptr) throw nb::python_error();
    self.pool.enqueue(std::string_view(text, static_cast<size_t>(size)), task, {serial, as_callback(event)});
    return {task};
}

/// A Python exception under the code that tells `map` whether to try again.
struct Raised : Error {
    Raised(ErrorCode code, const std::string& message, SharedObject cause)
        : Error(code, message), original(std::move(cause)) {}

    SharedObject original;
};

void map(NativePool& self, std::int64_t items, nb::handle fn, std::uint64_t fixed_bytes, std::uint64_t item_bytes,
         nb::handle scope, nb::handle describe) {
    const MapOptions options{fixed_bytes, item_bytes, as_text(scope, "scope")};
    const auto run = [&](const std::string& device, ItemRange range) {
        const Locked locked;
        try {
            call(fn, nb::make_tuple(to_python(device), range.begin, range.end));
        } catch (const nb::python_error& error) {
            const nb::object description = call(describe, nb::make_tuple(error.value()));
            throw Raised(static_cast<ErrorCode>(as_integer(description[0], "code")), as_text(description[1], "message"),
                         share(error.value()));
        }
    };
    nb::object raised;
    try {
        unlocked([&] { self.pool.map(items, run, options); });
        return;
    } catch (const Raised& error) {
        raised = *error.original;
    } catch (const nb::python_error& error) {
        raised = nb::borrow(error.value());  // a warm-up's, which other tasks are still to get
    }
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
    throw nb::python_error();
}

}  // namespace

void bind_pool_tasks(nb::module_& module, nb::class_<NativePool>& pool) {
    nb::class_<TaskHandle>(module, "NativeTask")
        .def("started", [](const TaskHandle& self) { return self.task->started(); })
        .def("cancel", [](const TaskHandle& self) { return self.task->cancel(); })
        .def(
            "wait",
            [](const TaskHandle& self, std::optional<double> seconds) {
                return unlocked([&] { return self.task->wait(seconds); });
            },
            "seconds"_a.none());

    pool.def("submit", submit, "target"_a, "serial"_a, "event"_a.none(), "future"_a, "fn"_a, "arguments"_a,
             "keywords"_a)
        .def("map", map, "items"_a, "fn"_a, "fixed_bytes"_a, "item_bytes"_a, "scope"_a, "describe"_a);
}

}  // namespace muster::python

#include <exception>
#include <new>

#include "bindings.hpp"
#include "convert.hpp"
#include "muster/error.hpp"

namespace muster::python {
namespace {

void set_error(ErrorCode code, const char* message) {
    const nb::object type = nb::module_::import_("muster._errors").attr("BY_CODE")[nb::int_(static_cast<int>(code))];
    PyErr_SetObject(type.ptr(), printable(message).ptr());
}

}  // namespace

void translate_errors() {
    nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
        try {
            std::rethrow_exception(thrown);
        } catch (const Error& error) {
            set_error(error.code(), error.what());
        } catch (const std::bad_alloc&) {
            set_error(ErrorCode::out_of_memory, "the host is out of memory");
        }
    });
}

}  // namespace muster::python

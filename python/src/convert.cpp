#include "convert.hpp"

#include <cmath>

#include "muster/error.hpp"

namespace muster::python {
namespace {

nb::str decode(std::string_view text, const char* errors) {
    return checked<nb::str>(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), errors));
}

}  // namespace

void wrong_type(std::string_view what, std::string_view expected, nb::handle value) {
    const std::string message =
        std::string(what) + " must be " + std::string(expected) + ", not " + nb::inst_name(value).c_str();
    throw nb::type_error(message.c_str());
}

nb::str to_python(std::string_view text) { return decode(text, "surrogateescape"); }

nb::str printable(std::string_view text) { return decode(text, "backslashreplace"); }

nb::object printable_or_none(const std::optional<std::string>& text) {
    if (!text) return nb::none();
    return printable(*text);
}

std::string as_text(nb::handle value, std::string_view what) {
    if (!nb::isinstance<nb::str>(value)) wrong_type(what, "a str", value);
    const auto bytes = checked<nb::bytes>(PyUnicode_AsEncodedString(value.ptr(), "utf-8", "surrogateescape"));
    return {bytes.c_str(), bytes.size()};
}

std::int64_t as_integer(nb::handle value, std::string_view what) {
    if (PyIndex_Check(value.ptr()) == 0) wrong_type(what, "an integer", value);
    int overflow = 0;
    const std::int64_t result = PyLong_AsLongLongAndOverflow(checked(PyNumber_Index(value.ptr())).ptr(), &overflow);
    if (overflow != 0) throw Error(ErrorCode::invalid_argument, std::string(what) + " does not fit in 64 bits");
    return result;
}

std::uint64_t as_count(nb::handle value, std::string_view what) {
    const std::int64_t count = as_integer(value, what);
    if (count >= 0) return static_cast<std::uint64_t>(count);
    throw Error(ErrorCode::invalid_argument, std::string(what) + " must not be negative: " + std::to_string(count));
}

double as_real(nb::handle value, std::string_view what) {
    const double real = PyFloat_AsDouble(value.ptr());
    if (PyErr_Occurred() == nullptr) return real;
    const bool is_too_large = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
    PyErr_Clear();
    if (!is_too_large) wrong_type(what, "a number", value);
    return value < nb::int_(0) ? -HUGE_VAL : HUGE_VAL;
}

nb::tuple to_python(const Shape& shape) {
    nb::list sizes;
    for (const std::int64_t size : shape) sizes.append(size);
    return nb::tuple(sizes);
}

Shape as_shape(nb::handle sizes, std::string_view what) {
    if (PySequence_Check(sizes.ptr()) == 0) wrong_type(what, "a sequence of integers", sizes);
    Shape shape;
    for (const nb::handle size : sizes) shape.push_back(as_integer(size, "each size in " + std::string(what)));
    return shape;
}

nb::object to_python(DType dtype) {
    return nb::module_::import_("muster._dtype").attr("BY_NAME")[to_python(name_of(dtype))];
}

DType as_dtype(nb::handle value) {
    const nb::object text = nb::isinstance<nb::str>(value)
                                ? nb::borrow(value)
                                : nb::module_::import_("muster._dtype").attr("name_of")(value);
    if (text.is_none()) wrong_type("dtype", "a name such as 'float32', or a NumPy type", value);
    const std::string name = as_text(text, "dtype");
    if (const auto dtype = parse_dtype(name)) return *dtype;
    throw Error(ErrorCode::invalid_argument,
                "'" + name + "' is not an element type of Muster; muster.DType lists them");
}

Device as_device(nb::handle value) {
    if (value.is_none()) return current_device();
    if (nb::isinstance<Device>(value)) return nb::cast<Device>(value);
    if (!nb::isinstance<nb::str>(value)) wrong_type("device", "a Device or a key such as 'cpu'", value);
    return as_text(value, "device");
}

std::optional<Device> as_optional_device(nb::handle value) {
    return value.is_none() ? std::nullopt : std::optional(as_device(value));
}

std::filesystem::path as_path(nb::handle value, std::string_view what) {
    if (!nb::isinstance<nb::str>(value) && !nb::hasattr(value, "__fspath__")) wrong_type(what, "a path", value);
    PyObject* encoded = nullptr;
    PyUnicode_FSConverter(value.ptr(), static_cast<void*>(&encoded));
    return checked<nb::bytes>(encoded).c_str();
}

std::optional<nb::bytes> as_bytes(nb::handle value) {
    if (PyObject_CheckBuffer(value.ptr()) == 0 || nb::isinstance<nb::str>(value)) return std::nullopt;
    return checked<nb::bytes>(PyBytes_FromObject(value.ptr()));
}

}  // namespace muster::python

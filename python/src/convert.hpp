#pragma once

// Small values on their way between Python and C++. Each as_* function throws an error that says what it takes.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "muster/device.hpp"
#include "muster/dtype.hpp"
#include "muster/shape.hpp"
#include "unlocked.hpp"

namespace muster {
struct RunReport;
}

namespace muster::python {

namespace nb = nanobind;

/// Takes over what a function of Python's C API returned, or throws its error.
template <class T = nb::object>
T checked(PyObject* result) {
    if (result == nullptr) throw nb::python_error();
    return nb::steal<T>(result);
}

/// Throws TypeError: "`what` must be `expected`, not int".
[[noreturn]] void wrong_type(std::string_view what, std::string_view expected, nb::handle value);

/// Names in a model file need not be valid UTF-8; these two carry any bytes there and back.
nb::str to_python(std::string_view text);
std::string as_text(nb::handle value, std::string_view what);

/// Text for people to read: invalid UTF-8 is spelled out.
nb::str printable(std::string_view text);
nb::object printable_or_none(const std::optional<std::string>& text);

/// Takes anything with __index__. A count must not be negative.
std::int64_t as_integer(nb::handle value, std::string_view what);
std::uint64_t as_count(nb::handle value, std::string_view what);

/// An integer too large for a double is infinite.
double as_real(nb::handle value, std::string_view what);

template <class Items, class Convert>
nb::list list_of(const Items& items, const Convert& convert) {
    nb::list list;
    for (const auto& item : items) list.append(convert(item));
    return list;
}

nb::dict to_python(const RunReport& report);

nb::tuple to_python(const Shape& shape);
Shape as_shape(nb::handle sizes, std::string_view what);

/// A member of muster.DType.
nb::object to_python(DType dtype);

/// Takes a name such as "float32", or a type of NumPy or PyTorch.
DType as_dtype(nb::handle value);

/// Takes a Device or a key; None is the current device, or nothing.
Device as_device(nb::handle value);
std::optional<Device> as_optional_device(nb::handle value);

/// Takes a str or an os.PathLike.
std::filesystem::path as_path(nb::handle value, std::string_view what);

/// The contents of a bytes-like object; nothing for any other.
std::optional<nb::bytes> as_bytes(nb::handle value);

/// Calls `read`, without the interpreter lock, with a path or with a span of bytes.
template <class Read>
auto read_path_or_bytes(nb::handle source, Read read) {
    if (const auto bytes = as_bytes(source)) {
        const std::span contents(static_cast<const std::byte*>(bytes->data()), bytes->size());
        return unlocked([&] { return read(contents); });
    }
    const std::filesystem::path path = as_path(source, "path_or_bytes");
    return unlocked([&] { return read(path); });
}

}  // namespace muster::python

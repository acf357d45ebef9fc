#include "base/error.hpp"

namespace muster {
namespace {

/// Made beforehand. Its copies share its message, so throwing one takes no more than the room kept for exceptions.
const Error spare_out_of_memory(ErrorCode::out_of_memory, "the host is out of memory");

}  // namespace

Error::Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

// Defined here so that the type's identity lives in one library, and a catch in any other recognises it.
Error::~Error() = default;

void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args arguments) {
    throw Error(code, fmt::vformat(format, arguments));
}

void rethrow_with(std::string_view context, const Error& error) { fail(error.code(), "{} {}", context, error.what()); }

void fail_out_of_memory(std::string_view function) try {
    fail(ErrorCode::out_of_memory, "[{}] the host is out of memory", function);
} catch (const std::bad_alloc&) {
    throw Error(spare_out_of_memory);
}

}  // namespace muster

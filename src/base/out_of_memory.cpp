#include "base/out_of_memory.hpp"

#include "base/error.hpp"

namespace muster {
namespace {

/// Made beforehand. Its copies share its message, so throwing one takes no more than the room kept for exceptions.
const Error spare_out_of_memory(ErrorCode::out_of_memory, "the host is out of memory");

}  // namespace

void fail_out_of_memory(std::string_view function) try {
    fail(ErrorCode::out_of_memory, "[{}] the host is out of memory", function);
} catch (const std::bad_alloc&) {
    throw Error(spare_out_of_memory);
}

}  // namespace muster

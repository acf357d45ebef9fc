#include <new>
#include <string>

#include "capi/boundary.hpp"

struct muster_error {
    muster::ErrorCode code;
    std::string message;
};

namespace muster::capi {
namespace {

static_assert(MUSTER_ERROR_INTERNAL == static_cast<int>(ErrorCode::internal));
static_assert(MUSTER_ERROR_DEVICE_LOST == static_cast<int>(ErrorCode::device_lost));
static_assert(MUSTER_ERROR_DEVICE_ERROR == static_cast<int>(ErrorCode::device_error));
static_assert(MUSTER_ERROR_INVALID_STATE == static_cast<int>(ErrorCode::invalid_state));
static_assert(MUSTER_ERROR_CANCELLED == static_cast<int>(ErrorCode::cancelled));

/// What is returned when not even an error can be allocated. Its message is short enough to need no memory.
muster_error* spare_error() {
    static muster_error spare{ErrorCode::out_of_memory, "out of memory"};
    return &spare;
}

muster_error* make_error(ErrorCode code, const char* function, const char* message) noexcept {
    try {
        return new muster_error{code, *message == '[' ? message : fmt::format("[{}] {}", function, message)};
    } catch (const std::exception&) {
        return spare_error();
    }
}

}  // namespace

muster_error* guard(const char* function, FunctionRef<void()> work) noexcept {
    try {
        work();
        return nullptr;
    } catch (const Error& error) {
        return make_error(error.code(), function, error.what());
    } catch (const std::bad_alloc&) {
        return make_error(ErrorCode::out_of_memory, function, "out of memory");
    } catch (const std::exception& error) {
        return make_error(ErrorCode::internal, function, error.what());
    } catch (...) {
        return make_error(ErrorCode::internal, function, "unknown failure");
    }
}

}  // namespace muster::capi

int muster_error_code(const muster_error* error) {
    return error != nullptr ? static_cast<int>(error->code) : MUSTER_OK;
}

const char* muster_error_message(const muster_error* error) { return error != nullptr ? error->message.c_str() : ""; }

void muster_error_free(muster_error* error) {
    if (error != muster::capi::spare_error()) delete error;
}

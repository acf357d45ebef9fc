#include "formats/zip_source.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace muster::formats {
namespace {

struct State {
    ReadAt read;
    std::uint64_t size;
    std::exception_ptr* failure;
    std::uint64_t position = 0;
    zip_error_t error{};
};

zip_int64_t read_next(State& state, std::span<std::byte> target) try {
    target = target.first(std::min<std::uint64_t>(target.size(), state.size - state.position));
    state.read(state.position, target);
    state.position += target.size();
    return std::ssize(target);
} catch (...) {
    if (state.failure != nullptr) *state.failure = std::current_exception();
    zip_error_set(&state.error, ZIP_ER_READ, EIO);
    return -1;
}

zip_int64_t serve(void* opaque, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    State& state = *static_cast<State*>(opaque);
    switch (command) {
        case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
        case ZIP_SOURCE_OPEN: state.position = 0; return 0;
        case ZIP_SOURCE_READ: return read_next(state, {static_cast<std::byte*>(data), length});
        case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(state.position);
        case ZIP_SOURCE_SEEK: {
            const zip_int64_t to =
                zip_source_seek_compute_offset(state.position, state.size, data, length, &state.error);
            if (to < 0) return -1;
            state.position = static_cast<std::uint64_t>(to);
            return 0;
        }
        case ZIP_SOURCE_STAT: {
            zip_stat_t& status = *static_cast<zip_stat_t*>(data);
            status.size = state.size;
            status.valid |= ZIP_STAT_SIZE;
            return sizeof status;
        }
        case ZIP_SOURCE_ERROR: return zip_error_to_data(&state.error, data, length);
        case ZIP_SOURCE_CLOSE: return 0;
        case ZIP_SOURCE_FREE: delete &state; return 0;
        default: zip_error_set(&state.error, ZIP_ER_OPNOTSUPP, 0); return -1;
    }
}

}  // namespace

zip_source_t* make_zip_source(ReadAt read, std::uint64_t size, std::exception_ptr* failure, zip_error_t& error) {
    auto* state = new State{std::move(read), size, failure};
    zip_source_t* source = zip_source_function_create(serve, state, &error);
    if (source == nullptr) delete state;
    return source;
}

}  // namespace muster::formats

#include "formats/zip_source.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "sys/output_file.hpp"

namespace muster::formats {
namespace {

struct State {
    ReadAt read;
    std::uint64_t size;
    std::exception_ptr* failure;
    OutputFile* sink = nullptr;
    std::uint64_t position = 0;
    zip_error_t error{};
};

zip_int64_t read_next(State& state, std::span<std::byte> target) {
    target = target.first(std::min<std::uint64_t>(target.size(), state.size - state.position));
    if (!target.empty()) state.read(state.position, target);
    state.position += target.size();
    return std::ssize(target);
}

zip_int64_t write_next(State& state, std::span<const std::byte> bytes) {
    state.sink->write(bytes);
    state.position += bytes.size();
    state.size = std::max(state.size, state.position);
    return std::ssize(bytes);
}

zip_int64_t serve(State& state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
        case ZIP_SOURCE_SUPPORTS:
            return state.sink != nullptr ? ZIP_SOURCE_SUPPORTS_WRITABLE : ZIP_SOURCE_SUPPORTS_SEEKABLE;
        case ZIP_SOURCE_OPEN: state.position = 0; return 0;
        case ZIP_SOURCE_READ: return read_next(state, {static_cast<std::byte*>(data), length});
        case ZIP_SOURCE_WRITE: return write_next(state, {static_cast<const std::byte*>(data), length});
        case ZIP_SOURCE_TELL:
        case ZIP_SOURCE_TELL_WRITE: return static_cast<zip_int64_t>(state.position);
        case ZIP_SOURCE_SEEK:
        case ZIP_SOURCE_SEEK_WRITE: {
            const zip_int64_t to =
                zip_source_seek_compute_offset(state.position, state.size, data, length, &state.error);
            if (to < 0) return -1;
            state.position = static_cast<std::uint64_t>(to);
            if (command == ZIP_SOURCE_SEEK_WRITE) state.sink->seek(state.position);
            return 0;
        }
        case ZIP_SOURCE_STAT: {
            zip_stat_t& status = *static_cast<zip_stat_t*>(data);
            status.size = state.size;
            status.valid |= ZIP_STAT_SIZE;
            return sizeof status;
        }
        case ZIP_SOURCE_ERROR: return zip_error_to_data(&state.error, data, length);
        case ZIP_SOURCE_BEGIN_WRITE:  // the sink's owner commits it, or not
        case ZIP_SOURCE_COMMIT_WRITE:
        case ZIP_SOURCE_ROLLBACK_WRITE:
        case ZIP_SOURCE_CLOSE: return 0;
        case ZIP_SOURCE_FREE: delete &state; return 0;
        default: zip_error_set(&state.error, ZIP_ER_OPNOTSUPP, 0); return -1;
    }
}

zip_int64_t serve_without_throwing(void* opaque, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    State& state = *static_cast<State*>(opaque);
    try {
        return serve(state, data, length, command);
    } catch (...) {
        if (state.failure != nullptr) *state.failure = std::current_exception();
        zip_error_set(&state.error, state.sink != nullptr ? ZIP_ER_WRITE : ZIP_ER_READ, EIO);
        return -1;
    }
}

zip_source_t* source_owning(State* state, zip_error_t& error) {
    zip_source_t* source = zip_source_function_create(serve_without_throwing, state, &error);
    if (source == nullptr) delete state;
    return source;
}

}  // namespace

zip_source_t* make_zip_source(ReadAt read, std::uint64_t size, std::exception_ptr* failure, zip_error_t& error) {
    return source_owning(new State{std::move(read), size, failure}, error);
}

zip_source_t* make_zip_sink(OutputFile& file, std::exception_ptr* failure, zip_error_t& error) {
    return source_owning(new State{{}, 0, failure, &file}, error);
}

}  // namespace muster::formats

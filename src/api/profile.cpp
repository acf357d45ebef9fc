#include "muster/profile.hpp"

#include <exception>
#include <filesystem>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "formats/trace_file.hpp"
#include "sys/output_file.hpp"
#include "trace/chrome_json.hpp"
#include "trace/window.hpp"

namespace muster {

struct Profile::State {
    std::filesystem::path path;
    std::mutex mutex;
    std::unique_ptr<trace::Window> window;
    std::optional<ProfileSummary> summary;
};

Profile::Profile(const std::string& path, const ProfileOptions& options) : state_(std::make_unique<State>()) {
    require(options.max_events > 0, "max_events must be at least 1");
    // Only tried for now, so that a process that is killed meanwhile leaves nothing behind.
    {
        const OutputFile trial(path);
    }
    std::error_code error;
    state_->path = std::filesystem::absolute(path, error);  // the process may change its folder
    if (error) fail(ErrorCode::io, "cannot write '{}': {}", path, error.message());
    state_->window = std::make_unique<trace::Window>(options.max_events);
}

Profile::~Profile() {
    try {
        if (state_->window) stop();
    } catch (const std::exception& error) {
        log(LogLevel::error, error.what());
    }
}

ProfileSummary Profile::stop() try {
    const std::scoped_lock lock(state_->mutex);
    if (const auto window = std::move(state_->window)) {
        const trace::Recording& recording = window->close();
        OutputFile file(state_->path);
        ProfileSummary summary = trace::write_chrome_json(recording, [&](std::string_view text) { file.write(text); });
        file.commit();
        state_->summary = std::move(summary);
    }
    if (!state_->summary) fail(ErrorCode::invalid_state, "the profile has stopped, and its trace could not be written");
    return *state_->summary;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Profile::stop");
}

struct Trace::State {
    explicit State(trace::TraceFile read) : file(std::move(read)), analysis(file) {}

    trace::TraceFile file;
    trace::Analysis analysis;
};

Trace::Trace(const std::filesystem::path& path) try
    : state_(std::make_shared<State>(formats::parse_file(path, formats::parse_trace))) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Trace");
}

const TraceSummary& Trace::summary() const { return state_->analysis; }

std::string Trace::svg() const try {
    return trace::draw(state_->file, state_->analysis);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Trace::svg");
}

}  // namespace muster

#include "base/child_trial.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <optional>
#include <string_view>
#include <thread>

namespace muster {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// The child sends one message: a tag, a text, and the terminator.
constexpr char answer_tag = 'A';
constexpr char library_tag = 'L';
constexpr std::string_view terminator = "\n\x04";

// How long a child that has been told to end may take. One that is stuck inside the kernel is left behind.
constexpr auto grace = 1s;

int pipe_to_parent = -1;

void send(char tag, std::string_view text) {
    for (std::string_view part : {std::string_view(&tag, 1), text, terminator}) {
        while (!part.empty()) {
            const ssize_t count = ::write(pipe_to_parent, part.data(), part.size());
            if (count < 0 && errno != EINTR) return;
            if (count > 0) part.remove_prefix(static_cast<std::size_t>(count));
        }
    }
}

bool is_language_runtime(std::string_view path) {
    constexpr std::array prefixes{"libc.so",  "ld-linux",   "linux-vdso", "libstdc++",
                                  "libgcc_s", "libpthread", "libasan"};
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

/// Not strictly safe in a signal handler. If it goes wrong, the parent only misses the name.
void name_library_and_die(int signal) {
    std::array<void*, 64> frames{};
    const int count = ::backtrace(frames.data(), static_cast<int>(frames.size()));
    Dl_info own{};
    ::dladdr(&pipe_to_parent, &own);
    // The first of our own frames is this handler, and the second the caller of the foreign code.
    for (int i = 0, own_frames = 0; i < count && own_frames < 2; ++i) {
        Dl_info info{};
        if (::dladdr(frames[i], &info) == 0 || info.dli_fname == nullptr) continue;
        if (info.dli_fbase == own.dli_fbase) {
            ++own_frames;
        } else if (!is_language_runtime(info.dli_fname)) {
            send(library_tag, info.dli_fname);
            break;
        }
    }
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

[[noreturn]] void be_the_child(int pipe, FunctionRef<std::string()> work) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core_file{};
    ::setrlimit(RLIMIT_CORE, &no_core_file);
    pipe_to_parent = ::fcntl(pipe, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int nowhere = ::open("/dev/null", O_RDWR);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere, stream);

    void* frame = nullptr;
    ::backtrace(&frame, 1);  // the first call loads the unwinder, which a handler could not
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTERM}) {
        std::signal(signal, name_library_and_die);
    }
    send(answer_tag, work());
    ::_exit(0);
}

/// Reads until the message is whole or the pipe is closed. False if the deadline came first.
bool receive(int pipe, Clock::time_point deadline, std::string& message) {
    while (!message.ends_with(terminator)) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        pollfd watched{pipe, POLLIN, 0};
        if (::poll(&watched, 1, static_cast<int>(std::clamp(left, 0ms, 1000ms).count())) <= 0) {
            if (left <= 0ms) return false;
            continue;
        }
        std::array<char, 4096> chunk{};
        const ssize_t count = ::read(pipe, chunk.data(), chunk.size());
        if (count == 0 || (count < 0 && errno != EINTR)) break;
        if (count > 0) message.append(chunk.data(), static_cast<std::size_t>(count));
    }
    return true;
}

/// The child's status; nothing if it has not ended in time, or the process ignores SIGCHLD.
std::optional<int> reap(pid_t child) {
    const auto deadline = Clock::now() + grace;
    for (std::chrono::microseconds pause = 50us;; pause += pause / 2) {
        int status = 0;
        const pid_t found = ::waitpid(child, &status, WNOHANG);
        if (found == child) return status;
        if (found < 0) return std::nullopt;
        if (Clock::now() >= deadline) break;
        std::this_thread::sleep_for(pause);
    }
    ::kill(child, SIGKILL);
    std::this_thread::sleep_for(10ms);
    ::waitpid(child, nullptr, WNOHANG);
    return std::nullopt;
}

std::string cause_of(std::optional<int> status) {
    if (!status) return "it ended without an answer";
    if (WIFSIGNALED(*status)) return ::strsignal(WTERMSIG(*status));
    return "exit status " + std::to_string(WEXITSTATUS(*status));
}

}  // namespace

TrialResult try_in_child(std::chrono::milliseconds limit, FunctionRef<std::string()> work) {
    std::array<int, 2> pipe{};
    if (::pipe2(pipe.data(), O_CLOEXEC) != 0) return {};
    const pid_t child = ::fork();
    if (child == 0) be_the_child(pipe[1], work);
    ::close(pipe[1]);
    if (child < 0) {
        ::close(pipe[0]);
        return {};
    }

    std::string message;
    const bool was_in_time = receive(pipe[0], Clock::now() + limit, message);
    if (!was_in_time) {
        ::kill(child, SIGTERM);
        receive(pipe[0], Clock::now() + grace, message);
    }
    ::close(pipe[0]);
    const std::optional<int> status = reap(child);

    const bool is_whole = message.size() > terminator.size() && message.ends_with(terminator);
    const std::string text = is_whole ? message.substr(1, message.size() - 1 - terminator.size()) : "";
    if (is_whole && message.front() == answer_tag) return {.end = TrialResult::End::answered, .answer = text};
    if (!was_in_time) return {.end = TrialResult::End::timed_out, .library = text};
    return {.end = TrialResult::End::crashed, .cause = cause_of(status), .library = text};
}

}  // namespace muster

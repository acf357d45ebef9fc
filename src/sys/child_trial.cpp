#include "sys/child_trial.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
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

// The child sends messages of a tag, a text and the terminator. The first begins a stage, and an answer is the last.
constexpr char stage_tag = 'S';
constexpr char answer_tag = 'A';
constexpr char library_tag = 'L';
constexpr std::string_view terminator = "\n\x04";
constexpr int pipe_to_parent = STDERR_FILENO + 1;

// How long a child that has been told to end may take. One that is stuck inside the kernel is left behind.
constexpr auto grace = 1s;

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
    ::dladdr(reinterpret_cast<void*>(&send), &own);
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

/// Gives an error number. The child has a process group of its own, lest Ctrl-C be taken for a crash.
int spawn(std::vector<std::string>& command, int pipe, pid_t& child) {
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (std::string& word : command) words.push_back(word.data());
    words.push_back(nullptr);

    posix_spawn_file_actions_t files;
    ::posix_spawn_file_actions_init(&files);
    ::posix_spawn_file_actions_adddup2(&files, pipe, pipe_to_parent);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        ::posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
    }
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t none;
    ::sigemptyset(&none);
    ::posix_spawnattr_setsigmask(&attributes, &none);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    const int error = ::posix_spawn(&child, words.front(), &files, &attributes, words.data(), environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&files);
    return error;
}

/// Notes the child's messages in `result` until it answers or closes the pipe. False if it was silent for too long.
bool receive(int pipe, std::chrono::milliseconds limit, TrialResult& result) {
    std::string pending;
    for (auto deadline = Clock::now() + limit; result.end != TrialResult::End::answered;) {
        if (const size_t end = pending.find(terminator); end != std::string::npos) {
            const char tag = pending.front();
            (tag == stage_tag    ? result.stage
             : tag == answer_tag ? result.answer
                                 : result.library) = pending.substr(1, end - 1);
            // Once it has spoken, it has crashed unless it goes on to answer.
            result.end = tag == answer_tag ? TrialResult::End::answered : TrialResult::End::crashed;
            pending.erase(0, end + terminator.size());
            deadline = Clock::now() + limit;
            continue;
        }
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        pollfd watched{pipe, POLLIN, 0};
        if (::poll(&watched, 1, static_cast<int>(std::clamp(left, 0ms, 1000ms).count())) <= 0) {
            if (left <= 0ms) return false;
            continue;
        }
        std::array<char, 4096> chunk{};
        const ssize_t count = ::read(pipe, chunk.data(), chunk.size());
        if (count == 0 || (count < 0 && errno != EINTR)) break;
        if (count > 0) pending.append(chunk.data(), static_cast<std::size_t>(count));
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
    ::kill(-child, SIGKILL);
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

TrialResult try_in_child(std::vector<std::string> command, std::chrono::milliseconds limit) {
    std::array<int, 2> pipe{};
    if (::pipe2(pipe.data(), O_CLOEXEC) != 0) return {.cause = std::strerror(errno)};
    pid_t child = 0;
    const int error = spawn(command, pipe[1], child);
    ::close(pipe[1]);
    if (error != 0) {
        ::close(pipe[0]);
        return {.cause = std::strerror(error)};
    }

    TrialResult result;
    if (!receive(pipe[0], limit, result)) {
        ::kill(-child, SIGTERM);
        receive(pipe[0], grace, result);
        if (result.end != TrialResult::End::answered) result.end = TrialResult::End::timed_out;
    }
    ::close(pipe[0]);
    if (result.end == TrialResult::End::answered) {
        result.child = std::shared_ptr<void>(nullptr, [child, parent = ::getpid()](void*) {
            // One that was reaped elsewhere may have left its number to another process.
            if (::getpid() != parent || ::waitpid(child, nullptr, WNOHANG) != 0) return;
            ::kill(child, SIGKILL);
            reap(child);
        });
    } else {
        result.cause = cause_of(reap(child));
    }
    return result;
}

void serve_trial(FunctionRef<std::string()> work) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core_file{};
    ::setrlimit(RLIMIT_CORE, &no_core_file);
    ::fcntl(pipe_to_parent, F_SETFD, FD_CLOEXEC);  // or a program that a driver starts would hold it open

    void* frame = nullptr;
    ::backtrace(&frame, 1);  // the first call loads the unwinder, which a handler could not
    begin_trial_stage("");
    send(answer_tag, work());
    ::close(pipe_to_parent);
    std::this_thread::sleep_for(1min);
    ::_exit(0);
}

void begin_trial_stage(std::string_view name) {
    // The last stage may have set handlers of its own: LLVM's let a process go on after a signal that it raised.
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTERM}) {
        std::signal(signal, name_library_and_die);
    }
    send(stage_tag, name);
}

}  // namespace muster

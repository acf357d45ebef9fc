#include "sys/terminal.hpp"
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include "base/text.hpp"

namespace muster {
namespace {

// The alternate screen, no cursor and no wrapping; and the reverse.
constexpr std::string_view enter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view leave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

constexpr std::array handled_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};

std::atomic<bool> is_ending = false;

void on_signal(int signal) {
    if (signal != SIGWINCH) is_ending = true;
}

void emit(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) is_ending = true;
}

}  // namespace

bool stdout_is_terminal() { return ::isatty(STDOUT_FILENO) != 0; }

struct FullScreen::Saved {
    std::optional<termios> keyboard;
    std::array<void (*)(int), handled_signals.size()> handlers{};
};

FullScreen::FullScreen() : saved_(std::make_unique<Saved>()) {
    is_ending = false;
    if (termios mode{}; ::tcgetattr(STDIN_FILENO, &mode) == 0) {
        saved_->keyboard = mode;
        mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
        mode.c_cc[VMIN] = 1;
        mode.c_cc[VSUSP] = _POSIX_VDISABLE;  // a stop would leave the shell on this screen
        ::tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    }
    for (std::size_t i = 0; i < handled_signals.size(); ++i) {
        saved_->handlers[i] = std::signal(handled_signals[i], on_signal);
    }
    emit(enter);
}

FullScreen::~FullScreen() {
    emit(leave);
    if (saved_->keyboard) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &*saved_->keyboard);
    for (std::size_t i = 0; i < handled_signals.size(); ++i) std::signal(handled_signals[i], saved_->handlers[i]);
}

FullScreen::Size FullScreen::size() const {
    winsize window{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0 || window.ws_row == 0) return {};
    return {window.ws_col, window.ws_row};
}

// Each line is erased as it is written over, since erasing the whole screen first would flicker.
void FullScreen::show(std::string_view lines) const {
    const int rows = size().rows;
    std::string frame;
    int row = 0;
    for (const std::string_view line : split(lines, '\n')) {
        if (++row > rows) break;
        frame.append("\x1b[").append(std::to_string(row)).append(";1H\x1b[K").append(line);
    }
    emit(row < rows ? frame + "\x1b[" + std::to_string(row + 1) + ";1H\x1b[J" : frame);
}

bool FullScreen::wait(std::chrono::milliseconds time) const {
    pollfd keyboard{saved_->keyboard ? STDIN_FILENO : -1, POLLIN, 0};
    if (!is_ending && ::poll(&keyboard, 1, static_cast<int>(time.count())) > 0) {
        char key = 0;
        if (::read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q') is_ending = true;
    }
    return !is_ending;
}

int stderr_columns() {
    const char* kind = std::getenv("TERM");
    winsize size{};
    if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || (kind != nullptr && std::string_view(kind) == "dumb"))
        return 0;
    return size.ws_col > 0 ? size.ws_col : 80;  // a serial line does not know
}

}  // namespace muster

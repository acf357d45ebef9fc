#pragma once

#include <chrono>
#include <memory>
#include <string_view>

namespace muster {

bool stdout_is_terminal();

/// Takes over the terminal on stdout, and gives it back as it was. There may be one at a time.
class FullScreen {
public:
    struct Size {
        int columns = 80;
        int rows = 24;
    };

    FullScreen();
    FullScreen(const FullScreen&) = delete;
    FullScreen& operator=(const FullScreen&) = delete;
    ~FullScreen();

    Size size() const;

    /// Replaces what is shown. Lines and rows that do not fit are cut off.
    void show(std::string_view lines) const;

    /// Returns early if the window changes size. False once q, Ctrl-C or a signal has asked for the end.
    bool wait(std::chrono::milliseconds time) const;

private:
    struct Saved;
    std::unique_ptr<Saved> saved_;
};

/// The width of the terminal that stderr goes to; 0 if it goes elsewhere, or to one that cannot redraw a line.
int stderr_columns();

}  // namespace muster

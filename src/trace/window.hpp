#pragma once

#include <string>
#include <vector>

#include "trace/recording.hpp"

namespace muster::trace {

/// Receives all that is added while it is open. Any number may be open at once.
class Window {
public:
    explicit Window(size_t capacity);
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    ~Window() { close(); }

    /// Has the collectors deliver what is outstanding first. Closing again changes nothing.
    const Recording& close() noexcept;

private:
    Recording recording_;
    bool is_open_ = false;
};

/// Has the collectors publish other libraries' graphs, and gives the reasons of those that cannot.
std::vector<std::string> arm();
void disarm();
bool is_armed();

}  // namespace muster::trace

#include "base/stderr_columns.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace muster {

int stderr_columns() {
    const char* kind = std::getenv("TERM");
    winsize size{};
    if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || (kind != nullptr && std::string_view(kind) == "dumb"))
        return 0;
    return size.ws_col > 0 ? size.ws_col : 80;  // a serial line does not know
}

}  // namespace muster

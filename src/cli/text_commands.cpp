// Tokenizers and chat templates are Python's libraries, so the commands that read text are in the Python package.

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

void run_in_python(const std::vector<std::string>& words) {
    constexpr std::string_view advice = "needs Python 3 with this package's extra: pip install 'muster-runtime[text]'";
    // A model's folder may be the current one, and nothing in it is to be imported.
    const std::string program = fmt::format(R"(import sys
sys.path[:] = filter(None, sys.path)
try:
    from muster._text_commands import main
except ImportError:
    print("muster: error:", sys.argv[1], "{}", file=sys.stderr)
    sys.exit(2)
sys.exit(main(sys.argv[1:])))",
                                            advice);
    std::vector<std::string> command{"python3", "-c", program};
    command.insert(command.end(), words.begin(), words.end());
    std::vector<char*> pointers(command.size() + 1);
    std::ranges::transform(command, pointers.begin(), [](std::string& word) { return word.data(); });
    ::execvp(pointers[0], pointers.data());
    fail(ErrorCode::unsupported, "{} {}", words[0], advice);
}

}  // namespace muster::cli

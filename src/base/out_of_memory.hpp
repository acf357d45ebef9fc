#pragma once

#include <new>
#include <string_view>

namespace muster {

/// For the handlers of std::bad_alloc at the edge of the C++ API: throws ErrorCode::out_of_memory, and names `function`
/// if there is memory enough for that.
[[noreturn]] void fail_out_of_memory(std::string_view function);

}  // namespace muster

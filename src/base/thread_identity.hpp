#pragma once

#include <cstdint>
#include <string>

namespace muster {

/// The calling thread's id, as debuggers and `top` show it.
std::int64_t this_thread_id();

std::string this_thread_name();

}  // namespace muster

#pragma once

#include <span>
#include <vector>

namespace muster {

/// The cores that the process may use, ascending. They are the main thread's, as the caller may be pinned to one.
/// Empty if the system does not say.
std::vector<int> process_cores();

/// Keeps the calling thread, and those it starts, on these cores. False if the system refuses.
bool run_this_thread_on(std::span<const int> cores);

}  // namespace muster

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace muster {

/// Names a thread for debuggers and `top`. Only the first 15 characters are kept.
void name_thread(std::thread::native_handle_type thread, const std::string& name);
void name_this_thread(const std::string& name);

/// Has `handler` called in every child forked from now on, where no thread but the forking one exists.
void call_in_forked_children(void (*handler)());

/// Tells the core that this is a spin loop, so that it leaves its units to a sibling thread.
inline void spin_pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

/// The calling thread's id, as debuggers and `top` show it.
std::int64_t this_thread_id();

std::string this_thread_name();

/// The cores that the process may use, ascending. They are the main thread's, as the caller may be pinned to one.
/// Empty if the system does not say.
std::vector<int> process_cores();

/// Keeps a thread, and those it starts, on these cores. False if the system refuses.
bool run_thread_on(std::thread::native_handle_type thread, std::span<const int> cores);
bool run_this_thread_on(std::span<const int> cores);

/// 1 in the process that first asks, and one more in each child than in its parent. State that remembers the depth at
/// which it was made can tell that it has been inherited, for less than the cost of a system call.
int fork_depth();

}  // namespace muster

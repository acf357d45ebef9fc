#include "sys/threads.hpp"
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <array>
#include <atomic>

namespace muster {
namespace {

using Mask = std::array<cpu_set_t, 8>;  // room for the kernel's limit of 8192 processors

constinit std::atomic<int> depth = 0;

}  // namespace

void name_thread(pthread_t thread, const std::string& name) {
    ::pthread_setname_np(thread, name.substr(0, 15).c_str());
}

void name_this_thread(const std::string& name) { name_thread(::pthread_self(), name); }

void call_in_forked_children(void (*handler)()) { ::pthread_atfork(nullptr, nullptr, handler); }

std::int64_t this_thread_id() { return ::syscall(SYS_gettid); }  // glibc has gettid from 2.30

std::string this_thread_name() {
    std::array<char, 16> name{};
    ::pthread_getname_np(::pthread_self(), name.data(), name.size());
    return name.data();
}

std::vector<int> process_cores() {
    Mask mask{};
    std::vector<int> cores;
    if (::sched_getaffinity(::getpid(), sizeof mask, mask.data()) != 0) return cores;
    for (int core = 0; core < static_cast<int>(sizeof mask) * 8; ++core) {
        if (CPU_ISSET_S(core, sizeof mask, mask.data())) cores.push_back(core);
    }
    return cores;
}

bool run_thread_on(pthread_t thread, std::span<const int> cores) {
    Mask mask{};
    for (const int core : cores) CPU_SET_S(core, sizeof mask, mask.data());
    return ::pthread_setaffinity_np(thread, sizeof mask, mask.data()) == 0;
}

bool run_this_thread_on(std::span<const int> cores) { return run_thread_on(::pthread_self(), cores); }

int fork_depth() {
    if (const int known = depth.load(std::memory_order_acquire)) return known;
    // Unlike a guarded static, pthread_once survives a fork that interrupts it.
    static pthread_once_t hooked = PTHREAD_ONCE_INIT;
    ::pthread_once(&hooked, [] {
        ::pthread_atfork(nullptr, nullptr, [] { ++depth; });
        depth = 1;
    });
    return depth;
}

}  // namespace muster

#include "base/affinity.hpp"

#include <sched.h>
#include <unistd.h>

#include <array>

namespace muster {
namespace {

using Mask = std::array<cpu_set_t, 8>;  // room for the kernel's limit of 8192 processors

}  // namespace

std::vector<int> process_cores() {
    Mask mask{};
    std::vector<int> cores;
    if (::sched_getaffinity(::getpid(), sizeof mask, mask.data()) != 0) return cores;
    for (int core = 0; core < static_cast<int>(sizeof mask) * 8; ++core) {
        if (CPU_ISSET_S(core, sizeof mask, mask.data())) cores.push_back(core);
    }
    return cores;
}

bool run_this_thread_on(std::span<const int> cores) {
    Mask mask{};
    for (const int core : cores) CPU_SET_S(core, sizeof mask, mask.data());
    return ::sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

}  // namespace muster

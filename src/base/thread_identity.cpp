#include "base/thread_identity.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>

namespace muster {

std::int64_t this_thread_id() { return ::gettid(); }

std::string this_thread_name() {
    std::array<char, 16> name{};
    ::pthread_getname_np(::pthread_self(), name.data(), name.size());
    return name.data();
}

}  // namespace muster

// GCC 12 gave condition_variable::wait a new symbol version, only so that a waiting thread may be cancelled. For that
// alone, the library would not load beside the older libstdc++ of many conda environments. Its link wraps the symbol.

#include <pthread.h>

#include <condition_variable>
#include <mutex>

extern "C" void __wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE(std::condition_variable& condition,
                                                                                 std::unique_lock<std::mutex>& lock) {
    ::pthread_cond_wait(condition.native_handle(), lock.mutex()->native_handle());
}

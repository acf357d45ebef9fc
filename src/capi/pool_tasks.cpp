#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "capi/pool_handles.hpp"

using namespace muster;
using namespace muster::capi;

namespace {

class CallbackTask final : public PoolTask {
public:
    CallbackTask(muster_callback fn, void* user, void (*release)(void*)) : fn_(fn), user_(user), release_(release) {}

private:
    void run() override { throw_if(fn_(user_)); }
    void drop_arguments() noexcept override {
        if (release_ != nullptr) release_(user_);
    }

    muster_callback fn_;
    void* user_;
    void (*release_)(void*);
};

}  // namespace

struct muster_future {
    std::shared_ptr<PoolTask> task;
    std::once_flag taken;
    std::exception_ptr error;
};

muster_error* muster_error_create(int code, const char* message) {
    return guard("callback", [&] {
        require(code > MUSTER_OK && code <= MUSTER_ERROR_CANCELLED, "{} is not the code of an error", code);
        throw Error(static_cast<ErrorCode>(code), not_null(message, "the message"));
    });
}

muster_error* muster_pool_submit(muster_pool* pool, const char* target, muster_callback fn, void* user,
                                 const muster_task_options* options, muster_future** out) {
    return guard(__func__, [&] {
        const muster_task_options given = options != nullptr ? sized(options, "the options") : muster_task_options{};
        // Made first, so that nothing can fail once the task has been accepted.
        auto future = std::make_unique<muster_future>();
        future->task = std::make_shared<CallbackTask>(not_null(fn, "the function"), user, given.release);
        pool_of(pool).enqueue(not_null(target, "the target"), future->task,
                              {given.serial != 0, bound(given.event, user)});
        if (out != nullptr) *out = future.release();
    });
}

muster_error* muster_pool_call(muster_pool* pool, const char* target, muster_callback fn, void* user) {
    return guard(__func__, [&] {
        pool_of(pool).call(not_null(target, "the target"), bound(not_null(fn, "the function"), user));
    });
}

muster_error* muster_future_result(muster_future* future) {
    return guard(__func__, [&] {
        not_null(future, "the future")->task->wait();
        std::call_once(future->taken, [&] { future->error = future->task->take_error(); });
        if (future->error) std::rethrow_exception(future->error);
    });
}

muster_error* muster_future_wait_for(muster_future* future, double seconds, int* done) {
    return give(__func__, done, [&] { return not_null(future, "the future")->task->wait(seconds) ? 1 : 0; });
}

muster_error* muster_future_cancel(muster_future* future, int* cancelled) {
    return give(__func__, cancelled, [&] { return not_null(future, "the future")->task->cancel() ? 1 : 0; });
}

void muster_future_free(muster_future* future) { delete future; }

muster_error* muster_pool_map(muster_pool* pool, const char* scope, int64_t items, muster_range_callback fn, void* user,
                              uint64_t fixed_bytes, uint64_t item_bytes) {
    return guard(__func__, [&] {
        not_null(fn, "the function");
        const auto run = [&](const std::string& device, ItemRange range) {
            throw_if(fn(user, device.c_str(), range.begin, range.end));
        };
        pool_of(pool).map(items, run, {fixed_bytes, item_bytes, scope_from(scope)});
    });
}

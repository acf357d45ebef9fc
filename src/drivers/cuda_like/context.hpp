#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "base/function_ref.hpp"
#include "drivers/cuda_like/vendor.hpp"

namespace muster::cuda_like {

/// A share in a device's primary context, which is the one that PyTorch and every other user of the runtime API has.
/// Whatever is made in it keeps it alive.
class Context {
public:
    Context(std::shared_ptr<Vendor> vendor, hal::DeviceInfo device);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context();

    Vendor& vendor() const { return *vendor_; }
    const Api& api() const { return vendor_->api; }
    const hal::DeviceInfo& device() const { return device_; }

    /// Null for HIP.
    ContextHandle handle() const { return handle_; }

    /// Makes the context the calling thread's while it lives. Throws if the device is lost or the process forked.
    class Current {
    public:
        explicit Current(const Context& context);
        Current(const Current&) = delete;
        Current& operator=(const Current&) = delete;
        ~Current();

        /// Whether the calling thread's calls to the vendor are Muster's.
        static bool is_active();

    private:
        const Context& context_;
        bool has_switched_ = false;
        ContextHandle previous_context_ = nullptr;
        int previous_device_ = 0;
        int previous_capture_mode_ = relaxed_capture;
    };

    /// Throws unless the result is success, and remembers one after which the device is lost.
    void check(Result result, const char* call) const {
        if (result != 0) throw_for(result, call);
    }

    template <class... Parameters, class... Arguments>
    void call(const Call<Parameters...>& function, Arguments... arguments) const {
        check(function(arguments...), function.name);
    }

    /// For a failure that is not reported. HIP would keep it for the next library that asks for the last error.
    void dismiss(Result result, const char* call) const;

    /// For destructors: runs `work` with the context current, unless nothing is left to clean up. Failures are ignored.
    void clean_up(FunctionRef<void()> work) const noexcept;

    // These need the context to be current.
    StreamHandle create_stream();
    void destroy_stream(StreamHandle stream);

    /// One that `finish` does not wait for, and that no other thread therefore touches.
    using OwnedStream = std::unique_ptr<OpaqueStream, Result (*)(StreamHandle)>;
    OwnedStream create_private_stream() const;

    /// Waits for Muster's streams only: waiting for the whole context would break another library's capture.
    void finish() const;

    /// Lets this device reach another's memory directly, if the hardware can.
    void enable_access_to(const Context& peer);

private:
    [[noreturn]] void throw_for(Result result, const char* call) const;

    std::shared_ptr<Vendor> vendor_;
    hal::DeviceInfo device_;
    ContextHandle handle_ = nullptr;
    mutable std::atomic<Result> lost_by_ = 0;

    // Plain mutexes suffice in this driver, because a forked child is refused before it reaches any.
    mutable std::mutex mutex_;
    std::vector<StreamHandle> streams_;
    std::vector<int> peers_;
};

}  // namespace muster::cuda_like

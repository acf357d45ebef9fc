#include "drivers/cuda_like/device.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "drivers/cuda_like/blas.hpp"
#include "drivers/cuda_like/function.hpp"
#include "drivers/cuda_like/queue.hpp"

namespace muster::cuda_like {

void* Device::allocate(size_t bytes) {
    const Context::Current current(*context_);
    const auto& allocate = context_->api().allocate;
    void* buffer = nullptr;
    const Result result = allocate(&buffer, std::max<size_t>(bytes, 1));
    if (result == results::out_of_memory) {
        context_->dismiss(result, allocate.name);
        return nullptr;
    }
    context_->check(result, allocate.name);
    return buffer;
}

void Device::release(void* buffer, size_t) noexcept {
    context_->clean_up([&] { context_->call(context_->api().free, buffer); });
}

std::unique_ptr<hal::Queue> Device::create_queue() { return std::make_unique<Queue>(context_); }

std::string Device::compiler_identity() {
    const Vendor& vendor = context_->vendor();
    return fmt::format("{} {} {}", vendor.title, vendor.version,
                       vendor.compiler->identity(*context_->device().architecture));
}

std::string Device::compile(const std::string& source, const std::string& entry) {
    const Context::Current current(*context_);  // which refuses a forked child, where the compiler's locks may be held
    return context_->vendor().compiler->compile(source, *context_->device().architecture, entry);
}

std::shared_ptr<const hal::Function> Device::load(std::string_view binary, const std::string& entry) {
    return std::make_shared<Function>(context_, binary, entry);
}

std::shared_ptr<Blas> Device::blas() {
    const Context::Current current(*context_);
    const std::scoped_lock lock(mutex_);
    if (blas_ || lacks_blas_) return blas_;
    try {
        blas_ = std::make_shared<Blas>(context_);
    } catch (const Error& error) {
        lacks_blas_ = error.code() != ErrorCode::out_of_memory;
        // Many of AMD's cards have no such library to install.
        const bool is_cuda = context_->handle() != nullptr;
        log(is_cuda ? LogLevel::warning : LogLevel::info,
            fmt::format("{} multiplies matrices without {}: {}", context_->device().key,
                        (is_cuda ? cublas_numbers : hipblas_numbers).title, error.what()));
    }
    return blas_;
}

hal::LibraryKernel Device::vendor_gemm(const hal::Gemm& gemm) {
    const std::shared_ptr<Blas> library = Blas::may_take(gemm) ? blas() : nullptr;
    return library ? library->plan(gemm) : hal::LibraryKernel{};
}

void Device::finish_all() {
    const Context::Current current(*context_);
    context_->call(context_->api().synchronize_all);
}

std::optional<hal::FreeMemory> Device::free_memory() {
    if (!context_->api().memory_info) return std::nullopt;
    const Context::Current current(*context_);
    size_t free = 0, total = 0;
    context_->call(context_->api().memory_info, &free, &total);
    return hal::FreeMemory{free, total};
}

}  // namespace muster::cuda_like

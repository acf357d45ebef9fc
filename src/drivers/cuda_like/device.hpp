#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "drivers/cuda_like/context.hpp"

namespace muster::cuda_like {

class Blas;

class Device final : public hal::Device {
public:
    explicit Device(std::shared_ptr<Context> context) : context_(std::move(context)) {}

    void* allocate(size_t bytes) override;
    void release(void* buffer, size_t bytes) noexcept override;
    std::unique_ptr<hal::Queue> create_queue() override;
    std::string compiler_identity() override;
    std::string compile(const std::string& source, const std::string& entry) override;
    std::shared_ptr<const hal::Function> load(std::string_view binary, const std::string& entry) override;
    hal::LibraryKernel vendor_gemm(const hal::Gemm& gemm) override;
    void finish_all() override;
    std::optional<hal::FreeMemory> free_memory() override;

    const Context& context() const { return *context_; }

private:
    /// Null if it cannot be used.
    std::shared_ptr<Blas> blas();

    std::shared_ptr<Context> context_;
    std::mutex mutex_;
    std::shared_ptr<Blas> blas_;
    bool lacks_blas_ = false;
};

}  // namespace muster::cuda_like

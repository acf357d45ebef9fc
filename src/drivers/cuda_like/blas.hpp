#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "drivers/cuda_like/blas_api.hpp"
#include "drivers/cuda_like/context.hpp"
#include "hal/launch.hpp"

namespace muster::cuda_like {

/// cuBLASLt or hipBLASLt on one device.
class Blas : public std::enable_shared_from_this<Blas> {
public:
    /// Loads the library, which is half a gigabyte. Throws if it is absent or cannot be used.
    explicit Blas(std::shared_ptr<Context> context);
    Blas(const Blas&) = delete;
    Blas& operator=(const Blas&) = delete;
    ~Blas();

    /// Whether it is worth loading the library to ask.
    static bool may_take(const hal::Gemm& gemm);

    /// As hal::Device::vendor_gemm. The kernel is a BlasKernel.
    hal::LibraryKernel plan(const hal::Gemm& gemm);

private:
    friend class BlasKernel;

    void check(Result status, const char* call, StreamHandle stream = nullptr) const;

    template <class... Parameters, class... Arguments>
    void call(const Call<Parameters...>& function, Arguments... arguments) const {
        check(function(arguments...), function.name);
    }

    std::shared_ptr<Context> context_;
    const BlasNumbers& numbers_;
    BlasApi api_;
    BlasHandle handle_ = nullptr;
    std::mutex mutex_;  // hipBLASLt's handle serves one thread at a time, and an operation has one bias at a time
    std::map<decltype(BlasChoice::words), bool> keeps_nan_;  // by algorithm
};

/// One matmul, described to the library, with the algorithm that it chose. The context must be current in all methods.
class BlasKernel final : public hal::Kernel {
public:
    /// As the bindings of hal::LibraryKernel.
    struct Addresses {
        const void *a, *b, *bias, *residual;
        void *c, *workspace;
    };

    BlasKernel(std::shared_ptr<Blas> blas, const hal::Gemm& gemm);

    const Context& context() const { return *blas_->context_; }
    void enqueue(const Addresses& addresses, StreamHandle stream) const;

private:
    friend class Blas;

    template <class Opaque>
    using Owned = std::unique_ptr<Opaque, Result (*)(Opaque*)>;

    Owned<OpaqueLayout> layout_of(const hal::Gemm::Matrix& matrix, DType dtype, int64_t rows, int64_t columns) const;

    /// False if the library has no algorithm for it.
    bool choose_algorithm();

    /// With room to align it.
    int64_t workspace_bytes() const;

    /// Neither vendor says what its ReLU makes of a NaN, and a maximum would lose it. So the algorithm is run on some.
    bool relu_keeps_nan() const;

    std::shared_ptr<Blas> blas_;
    hal::Gemm gemm_;
    Owned<OpaqueLayout> a_, b_, residual_, c_;
    Owned<OpaqueOperation> operation_;
    BlasChoice choice_;
};

}  // namespace muster::cuda_like

#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

#include "drivers/cuda_like/context.hpp"
#include "hal/launch.hpp"

namespace muster::cuda_like {

using BlasHandle = struct OpaqueBlas*;

namespace cublas {
enum Number : int {
    plain = 0,
    transposed = 1,
    f32 = 0,
    f64 = 1,
    f16 = 2,
    bf16 = 14,
    compute_f32 = 68,
    compute_f64 = 70,
    compute_tf32 = 77,
    default_algorithm = -1,
    sum_in_compute_type = 16,
    allocation_failed = 3,
};
}

struct BlasApi {
    Call<BlasHandle*> create;
    Call<BlasHandle> destroy;
    Call<BlasHandle, int> set_math_mode;
    Call<BlasHandle, StreamHandle> set_stream;
    Call<BlasHandle, void*, std::size_t> set_workspace;
    /// Each matrix is an address, a type, a leading stride and a batch stride.
    Call<BlasHandle, int, int, int, int, int, const void*, const void*, int, int, long long, const void*, int, int,
         long long, const void*, void*, int, int, long long, int, int, int>
        multiply;
};

template <class Visitor>
void visit_cublas_symbols(BlasApi& api, Visitor& visitor) {
    visitor.required(api.create, "cublasCreate_v2");
    visitor.required(api.destroy, "cublasDestroy_v2");
    visitor.required(api.set_math_mode, "cublasSetMathMode");
    visitor.required(api.set_stream, "cublasSetStream_v2");
    visitor.required(api.set_workspace, "cublasSetWorkspace_v2");
    visitor.required(api.multiply, "cublasGemmStridedBatchedEx");
}

/// cuBLAS on one device.
class Blas {
public:
    /// Loads the library, which is half a gigabyte. Throws if it is absent or cannot be used.
    explicit Blas(std::shared_ptr<Context> context);
    Blas(const Blas&) = delete;
    Blas& operator=(const Blas&) = delete;
    ~Blas();

    static bool takes(const hal::Gemm& gemm, const hal::DeviceInfo& device);

    /// What each stream should have, by NVIDIA's advice.
    static size_t workspace_bytes(const hal::DeviceInfo& device);

    /// The context must be current. With no workspace, cuBLAS finds its own.
    void multiply(const hal::Gemm& gemm, const void* a, const void* b, void* c, StreamHandle stream, void* workspace);

    const Context& context() const { return *context_; }

private:
    void check(Result status, const char* call, StreamHandle stream = nullptr) const;

    std::shared_ptr<Context> context_;
    BlasApi api_;
    std::mutex mutex_;  // a handle has one stream at a time
    BlasHandle handle_ = nullptr;
};

struct VendorGemm final : hal::Kernel {
    std::shared_ptr<Blas> blas;
    hal::Gemm shape;
};

}  // namespace muster::cuda_like

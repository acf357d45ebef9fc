#pragma once

// The kernels of devices that compile them from source.

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "hal/command.hpp"
#include "muster/dtype.hpp"

namespace muster::hal {

/// An entry point that one device has loaded. Queued work keeps what it needs of it alive.
class Function {
public:
    virtual ~Function() = default;

    /// At most the device's limit; less for a kernel that needs many registers.
    virtual int max_group_size() const = 0;
};

/// A function on a one-dimensional grid. In C, for each of the command's bindings it takes a pointer to the start of
/// the buffer and a 64-bit offset in bytes (null and 0 for an absent one), and then `parameters` as one struct by
/// value.
///
/// In GLSL, the uniform block at binding 0 has each binding's 64-bit address, and then `parameters`. The push constants
/// are those of kernels/gpu/prelude/glsl.glsl, and the group's size is the one that the function states.
struct Launch final : Kernel {
    std::shared_ptr<const Function> function;
    int64_t groups = 1;  ///< from 1 to 2^31 - 1
    int group_size = 1;
    std::vector<std::byte> parameters;  ///< not empty, and a multiple of 8 bytes
};

/// The widest load of any device. Kernels may rely on addresses that are multiples of it, where their planner has
/// asked.
inline constexpr int64_t vector_bytes = 16;

/// c = relu(a b + bias + residual) for a batch of matrices, as a vendor's library takes it. Strides are in elements.
struct Gemm {
    struct Matrix {
        bool is_transposed = false;  ///< its columns are contiguous; otherwise its rows are
        int64_t leading_stride = 0;  ///< between those columns or rows
        int64_t batch_stride = 0;
    };

    DType dtype = DType::f32;  ///< of a and b. Sums are f32, or f64
    int64_t batch = 1;
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t depth = 0;
    Matrix a;
    Matrix b;                    ///< c is contiguous
    DType result_dtype = dtype;  ///< of c, the bias and the residual
    bool has_bias = false;       ///< a contiguous one, for each column
    std::optional<Matrix> residual;
    bool has_relu = false;    ///< which keeps NaN
    bool is_aligned = false;  ///< all addresses are multiples of `vector_bytes`
    bool allows_reduced_precision = false;
};

}  // namespace muster::hal

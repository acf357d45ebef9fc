#pragma once

// What was measured of a device, and the times that follow from it. Amounts are doubles, so that none can overflow.

#include <chrono>
#include <cstdint>
#include <optional>
#include "muster/dtype.hpp"

namespace muster::runtime {
class Device;
}

namespace muster::schedule {

struct Rates {
    double f32 = 0;       ///< operations a second in a matmul
    double f64 = 0;       ///< 0 if it has no such arithmetic
    double upload = 0;    ///< bytes a second from the host
    double download = 0;  ///< and back
    double launch = 0;    ///< seconds from submitting the least of kernels to knowing that it has ended
    double opening = 0;   ///< seconds that its context took to make; 0 if it had one already

    /// Every type but f64 is computed in f32, or about as quickly.
    double compute(DType dtype) const { return dtype == DType::f64 ? f64 : f32; }

    bool is_plausible() const;
    friend bool operator==(const Rates&, const Rates&) = default;
};

/// Takes about a second beside compiling, on a queue that nothing else uses. Throws what the device throws.
Rates measure_rates(runtime::Device& device);

/// Between two different devices, by way of the host. Null stands for the host.
double move_seconds(double bytes, const Rates* from, const Rates* to);

/// Launch latency, moving and computing. Infinite if the device cannot compute in that type.
double predicted_seconds(const Rates& rates, double flops, DType dtype, double moving);

/// The least n from which the matmul of two f32 matrices of n by n, with both uploaded and the result downloaded, is
/// sooner than on the host. Nothing if no size is.
std::optional<std::int64_t> break_even_size(const Rates& device, const Rates& host);

inline double product_flops(double side) { return 2 * side * side * side; }

class Stopwatch {
public:
    /// Since it was made.
    double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace muster::schedule

#pragma once

#include <span>

#include "graph/source.hpp"

namespace muster::schedule {

/// What one run of a source asks of any device. The amounts are doubles, so that none can overflow.
struct Workload {
    double flops = 0;
    DType dtype = DType::f32;  ///< f64 if most of the work is
    int kernels = 0;
    double weight_bytes = 0;
    double working_bytes = 0;  ///< the most that inputs, intermediates and outputs take at once
    double output_bytes = 0;
};

/// Lowers the source without preparing a weight or a kernel. It counts the steps up to the first that needs the inputs'
/// data, or that they do not suit.
Workload estimate(const graph::Source& source, std::span<const op::Type> inputs);

}  // namespace muster::schedule

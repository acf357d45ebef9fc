#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "muster/tensor.hpp"

namespace muster::cli {

/// The range and the first values of a tensor that comes in parts.
class Statistics {
public:
    /// A contiguous host tensor.
    void add(const Tensor& part);

    /// Such as "min 1, mean 2.5, max 4, 1 NaN".
    std::string range() const;

    /// Each after a blank.
    std::string first_values() const;

private:
    std::int64_t count_ = 0;
    std::int64_t numbers_ = 0;  // those that are not NaN
    double least_ = std::numeric_limits<double>::infinity();
    double most_ = -std::numeric_limits<double>::infinity();
    double sum_ = 0;
    std::string first_;
};

}  // namespace muster::cli

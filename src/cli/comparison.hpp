#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/json_output.hpp"
#include "muster/tensor.hpp"

namespace muster::cli {

/// How a value lies to what was expected of it.
///
/// An element's error is its distance from the expected one, over that one's size plus the root mean square of them
/// all. So rounding counts the same at any scale, and does not loom large beside a zero. Integers must be equal.
struct Comparison {
    /// Both are contiguous host tensors. Leading axes of size 1 do not count. Without a tolerance, the types set one.
    Comparison(std::string value_name, const Tensor& actual, const Tensor& expected, std::optional<double> allowed);

    bool agrees() const { return has_same_shape && wrong == 0; }

    /// Such as "in 2 of 8 elements, most at [0, 3]: 1.5 for 1, off by 0.5 (error 0.25, tolerance 0.001)".
    std::string in_words() const;
    Json as_json() const;

    std::string name;
    Shape shape;
    Shape expected_shape;
    bool has_same_shape = true;
    double tolerance = 0;
    std::int64_t wrong = 0;  ///< elements

    // Of the element with the largest error.
    double error = 0;
    std::int64_t position = 0;
    double got = 0;
    double wanted = 0;
};

/// "'NAME' (OP 'NODE')", or the name alone if no node computes it.
std::string value_in_words(const std::string& name, const std::vector<GraphValue>& values);

/// The largest of their errors.
double largest_error(const std::vector<Comparison>& comparisons);

}  // namespace muster::cli

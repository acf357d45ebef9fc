#pragma once

// Primitives that slide a window over [batch, channels, 1 to 3 spatial axes].

#include <array>
#include <tuple>

#include "ops/array.hpp"
#include "ops/function.hpp"
#include "ops/rows.hpp"
#include "ops/window.hpp"

namespace muster::op {

/// (x, weight [out channels, in channels / groups, window...], bias?, residual?), with MatMul's epilogue.
struct Conv {
    static constexpr auto name = "conv";
    Window window;
    int64_t groups = 1;
    Formula activation;

    /// Whether, with these numbers of channels, each output is made from one input of its own.
    bool is_depthwise(int64_t inputs, int64_t outputs) const {
        return groups > 1 && groups == inputs && groups == outputs;
    }

    auto fields() const { return std::tie(window, groups, activation.function, activation.alpha, activation.beta); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split);
    static double flops(Types inputs, const Shape& output);
};

/// A depthwise convolution with a 1 x 1 one before it, after it or both, as only fusion makes it. The inputs are x and
/// then each stage's weight, bias and residual; only a last stage that is 1 x 1 may have a residual.
struct SeparableConv {
    static constexpr auto name = "separable_conv";
    std::vector<Conv> stages;

    auto fields() const { return std::tie(stages); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    double flops(Types inputs, const Shape& output) const;

    /// A stage's inputs as Conv takes them, given its image.
    template <class T>
    static std::array<T, 4> inputs_of(size_t stage, const T& image, std::span<const T> inputs) {
        return {image, inputs[3 * stage + 1], inputs[3 * stage + 2], inputs[3 * stage + 3]};
    }
};

/// A matmul and the Fold of its result, as only fusion makes it, and only for the CPU in f32. The inputs are Conv's,
/// with one group.
struct TransposedConv {
    static constexpr auto name = "transposed_conv";
    Window window;
    Shape size;
    Formula activation;

    auto fields() const { return std::tie(window, size, activation.function, activation.alpha, activation.beta); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static double flops(Types inputs, const Shape& output);
};

/// A layer norm of each group of an image's channels, as only fusion makes it, and only for the CPU in f32. The inputs
/// are Conv's, but the weight is a factor for each channel, and may be absent.
struct GroupNorm {
    static constexpr auto name = "group_norm";
    int64_t groups;
    double epsilon;
    Formula activation;

    auto fields() const { return std::tie(groups, epsilon, activation.function, activation.alpha, activation.beta); }
    static Type infer(Types inputs);
    void reference(Arrays inputs, Array& output) const;
};

enum class Pooling : std::uint8_t {
    max,  ///< NaN wins. It takes int8 and uint8 too
    average,
    average_with_padding,  ///< padding counts in the divisor; what ceil_mode adds beyond it does not
};

struct Pool {
    static constexpr auto name = "pool";
    Pooling kind;
    Window window;
    bool ceil_mode = false;

    auto fields() const { return std::tie(kind, window, ceil_mode); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split) { return split.place.axis < 2 ? split.only({0}) : Places(); }
};

/// The reverse of sliding a window: (columns [batch, channels, taps, positions...]) are added into an image of
/// `size`. What falls outside it is dropped, and only pad_begin matters.
struct Fold {
    static constexpr auto name = "fold";
    Window window;
    Shape size;

    auto fields() const { return std::tie(window, size); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split) { return split.place.axis < 2 ? split.only({0}) : Places(); }
};

}  // namespace muster::op

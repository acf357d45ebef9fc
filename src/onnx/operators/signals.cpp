// Fourier transforms, as matmuls, and the windows and filters that go with them.

#include <bit>
#include <cmath>
#include <numbers>

#include "onnx/operators/common.hpp"
#include "onnx/weights.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace signal_topic {
namespace {

/// Up to this length one matmul is quicker than two smaller ones with the copies between them.
constexpr int64_t longest_direct = 512;

constexpr int64_t longest_signal = 1 << 28;

/// The imaginary part is absent for real numbers.
struct Complex {
    Value real;
    Value imaginary;

    template <class Change>
    Complex each(const Change& change) const {
        return {change(real), imaginary ? change(imaginary) : Value{}};
    }

    Complex conjugate() const { return {real, imaginary ? -imaginary : Value{}}; }
};

/// With any product of reals. `b` must have both parts.
template <class Product>
Complex multiplied(const Complex& a, const Complex& b, const Product& product) {
    const Complex first{product(a.real, b.real), product(a.real, b.imaginary)};
    if (!a.imaginary) return first;
    return {first.real - product(a.imaginary, b.imaginary), first.imaginary + product(a.imaginary, b.real)};
}

Complex operator*(const Complex& a, const Complex& b) { return multiplied(a, b, std::multiplies()); }

/// exp(-2 pi i * powers / n), from f64. Whole quarter turns are exact, so that what must be real is.
Complex roots(Value powers, int64_t n, DType dtype) {
    const Value order = int64_scalar(powers.builder(), n);
    const Value reduced = binary(Function::remainder, powers, order);
    const Value angle = cast(reduced, DType::f64) * (-2 * std::numbers::pi / static_cast<double>(n));
    const Value is_quarter = less(binary(Function::remainder, reduced * 4, order), 1);
    return Complex{unary(Function::cos, angle), unary(Function::sin, angle)}.each(
        [&](Value part) { return cast(where(is_quarter, unary(Function::round, part), part), dtype); });
}

Complex root_table(Value like, int64_t rows, int64_t columns, int64_t n) {
    return roots(unsqueeze(arange(like.builder(), rows), 1) * arange(like.builder(), columns), n, like.dtype());
}

/// Cut, or filled with zeros, along the last axis.
Complex resized(const Complex& z, int64_t length) {
    return z.each([&](Value part) { return pad_end(part, -1, length - part.size(-1)); });
}

Complex transformed(const Complex& z, int64_t bins);

Complex inverse_transformed(const Complex& z) {
    const int64_t n = z.real.size(-1);
    return transformed(z.conjugate(), n).conjugate().each([&](Value part) { return part / static_cast<double>(n); });
}

/// Cooley and Tukey's: transforms down the columns of the signal as a matrix, and then along its rows.
Complex in_two_steps(const Complex& z, int64_t rows) {
    const int64_t n = z.real.size(-1);
    const int64_t count = z.real.shape().numel() / n;
    const auto turned = [](Value part) { return transpose(part); };
    const Complex matrix = z.each([&](Value part) { return reshape(part, {count, rows, n / rows}); });
    const Complex columns = transformed(matrix.each(turned), rows) * root_table(z.real, n / rows, rows, n);
    return transformed(columns.each(turned), n / rows).each([&](Value part) {
        return reshape(transpose(part), z.real.shape());
    });
}

/// Bluestein's, for a prime length: a convolution with a chirp, done by transforms of a power of two.
Complex by_chirp(const Complex& z) {
    const int64_t n = z.real.size(-1);
    const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n - 1)));
    const Value position = arange(z.real.builder(), length);
    const Value distance = binary(Function::min, position, -position + static_cast<double>(length));
    const Complex chirp = roots(distance * distance, 2 * n, z.real.dtype());
    const Complex spectrum =
        transformed(resized(z * resized(chirp, n), length), length) * transformed(chirp.conjugate(), length);
    return resized(inverse_transformed(spectrum), n) * resized(chirp, n);
}

/// The first `bins` frequencies along the last axis.
Complex transformed(const Complex& z, int64_t bins) {
    const int64_t n = z.real.size(-1);
    if (n <= longest_direct) return multiplied(z, root_table(z.real, n, bins, n), op::matmul);
    auto rows = static_cast<int64_t>(std::sqrt(n));
    while (n % rows != 0) --rows;
    return resized(rows > 1 ? in_two_steps(z, rows) : by_chirp(z), bins);
}

Complex from_pairs(Value x) {
    require(x.rank() >= 2 && (x.size(-1) == 1 || x.size(-1) == 2),
            "a signal must have a last axis of size 1 or 2, not shape {}", x.shape());
    const auto part = [&](int64_t index) { return squeeze(slice(widened(x), -1, index, 1), -1); };
    return {part(0), x.size(-1) == 2 ? part(1) : Value{}};
}

Value to_pairs(const Complex& z, DType dtype) {
    const Complex parts = z.each([](Value part) { return unsqueeze(part, -1); });
    return cast(parts.imaginary ? op::concat({parts.real, parts.imaginary}, -1) : parts.real, dtype);
}

int64_t checked_length(int64_t length) {
    require(length >= 1 && length <= longest_signal, "a length must be from 1 to {}, not {}", longest_signal, length);
    return length;
}

/// The spectrum of a real signal, from its lower half.
Complex mirrored(const Complex& half, int64_t length) {
    const Complex lower = resized(half, length / 2 + 1);
    const int64_t count = (length - 1) / 2;
    const Complex upper = lower.conjugate().each([&](Value part) { return slice(part, -1, count, count, -1); });
    return {op::concat({lower.real, upper.real}, -1),
            half.imaginary ? op::concat({lower.imaginary, upper.imaginary}, -1) : Value{}};
}

Value dft(const Call& call) {
    const int64_t given_axis = call[2] ? call[2].read_integer() : call.integer("axis", call.opset < 20 ? 1 : -2);
    const int axis = normalize_axis(given_axis, call[0].rank());
    require(axis < call[0].rank() - 1, "the last axis holds the parts of a number, and cannot be transformed");
    const auto swapped = [&](Value part) { return transpose(part, axis, -1); };
    const Complex z = from_pairs(call[0]).each(swapped);
    const bool is_half = call.flag("onesided");
    const bool is_inverse = call.flag("inverse");
    const int64_t size = call[0].size(axis);
    const int64_t n = checked_length(call[1] ? call[1].read_integer() : is_half && is_inverse ? 2 * (size - 1) : size);
    const Complex result = !is_inverse ? transformed(resized(z, n), is_half ? n / 2 + 1 : n)
                           : is_half   ? Complex{inverse_transformed(mirrored(z, n)).real}
                                       : inverse_transformed(resized(z, n));
    return to_pairs(result.each(swapped), call[0].dtype());
}

Value short_time_transform(const Call& call) {
    const Complex signal = from_pairs(call[0].rank() == 2 ? unsqueeze(call[0], -1) : call[0]);
    require(signal.real.rank() == 2, "the signal must have 3 axes, not shape {}", call[0].shape());
    const Value window = widened(call[2]);
    const int64_t n = checked_length(call[3] ? call[3].read_integer() : (window ? window : signal.real).size(-1));
    require(!window || window.shape() == Shape{n}, "frames have {} samples, but the window has {}", n,
            window ? window.shape() : Shape{});
    const op::Window frames{{.size = n, .stride = call[1].read_integer()}};
    const Complex framed = signal.each([&](Value part) {
        const Value samples = transpose(squeeze(unfold(unsqueeze(part, 1), frames), 1));
        return window ? samples * window : samples;
    });
    return to_pairs(transformed(framed, call.flag("onesided", true) ? n / 2 + 1 : n), call[0].dtype());
}

/// a0 - a1 cos(x) + a2 cos(2 x), over one period.
Value cosine_window(const Call& call, double a0, double a1, double a2 = 0) {
    const int64_t size = call[0].read_integer();
    const Value position = cast(arange(call.builder, size), DType::f64);
    const Value angle =
        position * (2 * std::numbers::pi) / static_cast<double>(call.flag("periodic", true) ? size : size - 1);
    const Value window = unary(Function::cos, angle) * -a1 + unary(Function::cos, angle * 2) * a2 + a0;
    return cast(window, to_dtype(call.integer("output_datatype", 1)));
}

Value hamming_window(const Call& call) {
    if (call.opset < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46);
    return cosine_window(call, call.real("alpha", 0.54), call.real("beta", 0.46));
}

/// Triangles between edges that are evenly spaced in mels, and then moved down to whole bins.
Value mel_weights(const Call& call) {
    const int64_t bands = checked_length(call[0].read_integer());
    const int64_t length = checked_length(call[1].read_integer());
    const double rate = call[2].read_real();
    const double low = call[3].read_real();
    const double high = call[4].read_real();
    require(rate > 0 && low >= 0 && low <= high, "cannot have bands from {} to {} Hz at a rate of {}", low, high, rate);

    constexpr double corner = 700;  // mels are proportional to log(1 + hertz / corner)
    const double step = (std::log1p(high / corner) - std::log1p(low / corner)) / static_cast<double>(bands + 2);
    const Value mels = cast(arange(call.builder, bands + 2), DType::f64) * step + std::log1p(low / corner);
    const Value edges = unary(Function::floor, expm1(mels) * corner * static_cast<double>(length + 1) / rate);
    const Value bin = unsqueeze(cast(arange(call.builder, length / 2 + 1), DType::f64), 1);
    const Value centre = slice(edges, 0, 1, bands);
    const Value foot = where(less(bin, centre), slice(edges, 0, 0, bands), slice(edges, 0, 2, bands));
    const Value slope = relu((bin - foot) / (centre - foot));
    const Value weights = where(binary(Function::equal, centre, foot), scalar_like(bin, 0), slope);
    return cast(where(binary(Function::equal, bin, centre), scalar_like(bin, 1), weights),
                to_dtype(call.integer("output_datatype", 1)));
}

constexpr std::string_view window_attributes = "output_datatype=TYPE periodic";

constexpr Operator rows[] = {
    {"BlackmanWindow", {}, [](const Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }, window_attributes},
    {"DFT", {1, 3}, dft, "axis inverse onesided"},
    {"HammingWindow", {}, hamming_window, "alpha beta output_datatype=TYPE periodic"},
    {"HannWindow", {}, [](const Call& call) { return cosine_window(call, 0.5, 0.5); }, window_attributes},
    {"MelWeightMatrix", {5}, mel_weights, "output_datatype=TYPE"},
    {"STFT", {2, 4}, short_time_transform, "onesided"},
};

}  // namespace
}  // namespace signal_topic

Operators signal_operators() { return signal_topic::rows; }

}  // namespace muster::onnx

// Padding is put together from views of the input, so that any number of axes take one pass over memory.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/primitive.hpp"
#include "ops/shaping.hpp"
#include "ops/value.hpp"

namespace muster::op {
namespace {

/// Each padded axis triples the pieces, and each piece is a command.
constexpr size_t most_pieces = 27;

/// A stretch of a padded axis: `count` elements of the input from `start` in steps of -1, 0 or 1; or of the fill.
struct Stretch {
    int64_t count;
    int64_t start = 0;
    int64_t step = 1;
    bool is_fill = false;
};

/// The stretches before, of and after the input; none if a border would go round the input more than once.
std::vector<Stretch> stretches_of(int64_t size, int64_t before, int64_t after, Padding mode) {
    const int64_t padded = before + size + after;
    const int64_t first = std::clamp<int64_t>(-before, 0, size);
    const Stretch kept{std::clamp<int64_t>(size + after, first, size) - first, first};
    if (kept.count == padded) return {kept};
    const int64_t lead = std::clamp<int64_t>(before, 0, padded);
    const int64_t trail = padded - lead - kept.count;
    if (mode == Padding::constant) return {{.count = lead, .is_fill = true}, kept, {.count = trail, .is_fill = true}};

    require(size > 0, "cannot pad an empty axis from its own elements");
    if (mode == Padding::edge || size == 1) return {{lead, 0, 0}, kept, {trail, size - 1, 0}};
    if (kept.count == 0 || std::max(lead, trail) >= size) return {};
    if (mode == Padding::reflect) return {{lead, lead, -1}, kept, {trail, size - 2, -1}};
    return {{lead, size - lead}, kept, {trail, 0}};
}

/// For each element of an axis padded by reflecting or wrapping, the position it copies.
Value padded_positions(Builder& builder, int64_t size, int64_t before, int64_t after, Padding mode) {
    const Value position = arange(builder, before + size + after) - static_cast<double>(before);
    const auto last = static_cast<double>(size - 1);
    if (mode == Padding::wrap) return binary(Function::remainder, position, scalar_like(position, last + 1));
    const Value phase = binary(Function::remainder, position, scalar_like(position, 2 * last));
    return -unary(Function::abs, phase - last) + last;
}

Value take(Value x, int axis, const Stretch& stretch, Value fill) {
    Shape shape = x.shape();
    shape[axis] = stretch.count;
    if (stretch.is_fill) return expand(fill, shape);
    if (stretch.step == 0) return expand(slice(x, axis, stretch.start, 1), shape);
    return slice(x, axis, stretch.start, stretch.count, stretch.step);
}

/// A tensor that is partly padded, as pieces that have not been copied yet.
class Pieces {
public:
    explicit Pieces(Value x) : whole_{x.shape(), {Shape::filled(x.rank(), 0)}}, parts_{x} {}

    size_t count() const { return parts_.size(); }
    Value join() const { return count() == 1 ? parts_[0] : emit(whole_, parts_); }

    void pad(int axis, const std::vector<Stretch>& stretches, Value fill) {
        const std::vector<Shape> corners = std::exchange(whole_.corners, {});
        const Values parts = std::exchange(parts_, {});
        whole_.shape[axis] = 0;
        for (const Stretch& stretch : stretches) {
            for (size_t i = 0; i < parts.size() && (stretch.count > 0 || stretches.size() == 1); ++i) {
                parts_.push_back(take(parts[i], axis, stretch, fill));
                whole_.corners.emplace_back(corners[i])[axis] = whole_.shape[axis];
            }
            whole_.shape[axis] += stretch.count;
        }
    }

private:
    Concat whole_;
    Values parts_;
};

}  // namespace

Value pad(Value x, const Shape& before, const Shape& after, Padding mode, Value fill) {
    require(before.rank() == x.rank() && after.rank() == x.rank(), "padding {} and {} does not suit shape {}", before,
            after, x.shape());
    fill = fill ? reshape(fill, {}) : scalar_like(x, 0);
    require_one_dtype(std::array{&x.type(), &fill.type()});
    Pieces pieces(x);
    for (int axis = 0; axis < x.rank(); ++axis) {
        const int64_t size = x.size(axis);
        const auto in_range = [](int64_t amount) { return amount >= -max_elements && amount <= max_elements; };
        require(in_range(before[axis]) && in_range(after[axis]) && before[axis] + size + after[axis] >= 0,
                "cannot pad an axis of size {} by {} and {}", size, before[axis], after[axis]);
        const std::vector<Stretch> stretches = stretches_of(size, before[axis], after[axis], mode);
        if (stretches.empty()) {
            pieces = Pieces(
                gather(pieces.join(), padded_positions(x.builder(), size, before[axis], after[axis], mode), axis));
            continue;
        }
        if (pieces.count() * stretches.size() > most_pieces) pieces = Pieces(pieces.join());
        pieces.pad(axis, stretches, fill);
    }
    return pieces.join();
}

Value crop_and_pad(Value x, Shape before, Shape after, Padding mode) {
    const auto take_crops = [](Shape& amounts) {
        Shape crops = amounts;
        for (int64_t& crop : crops) crop = std::min<int64_t>(crop, 0);
        for (int64_t& amount : amounts) amount = std::max<int64_t>(amount, 0);
        return crops;
    };
    const Value cropped = pad(x, take_crops(before), take_crops(after));
    return pad(cropped, before, after, mode);
}

}  // namespace muster::op

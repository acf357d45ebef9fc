#include <algorithm>

#include "kernels/cpu/geometry.hpp"
#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/simd/matrix_copy.hpp"

namespace muster::cpu {
namespace {

/// Strides along depth, height and width.
std::array<int64_t, 3> spatial_strides(const Layout& layout, size_t axes) {
    std::array<int64_t, 3> strides{};
    std::copy(layout.strides.end() - axes, layout.strides.end(), strides.end() - axes);
    return strides;
}

template <class T>
void add_matrix(const T* from, Steps source, T* to, Steps target, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; ++row) {
        const T* values = from + row * source.row;
        T* sums = to + row * target.row;
        if (source.column == 1 && target.column == 1) {
            for (int64_t i = 0; i < columns; ++i) sums[i] += values[i];
        } else {
            for (int64_t i = 0; i < columns; ++i) sums[i * target.column] += values[i * source.column];
        }
    }
}

/// Each row of the image collects what falls on it, so threads never add to the same element.
template <class T>
class Folding {
public:
    Folding(const op::Window& window, const Layout& columns, const Layout& image)
        : geometry_(window, image.shape, columns.shape),
          columns_(columns.strides),
          positions_(spatial_strides(columns, window.size())),
          pixels_(spatial_strides(image, window.size())),
          is_channels_last_(image.strides[1] == 1),
          planes_(is_channels_last_ ? 1 : geometry_.channels) {}

    int64_t rows() const { return geometry_.batch * planes_ * geometry_.input[0] * geometry_.input[1]; }
    int64_t row_elements() const { return geometry_.input[2] * (geometry_.channels / planes_); }

    void fold_row(const T* columns, T* image, int64_t row) const {
        const auto& [depth, height, width] = geometry_.window;
        const int64_t y = row % geometry_.input[1];
        const int64_t z = row / geometry_.input[1] % geometry_.input[0];
        const int64_t plane = row / geometry_.input[1] / geometry_.input[0];
        columns += plane / planes_ * columns_[0] + plane % planes_ * columns_[1];
        image += row * row_elements();
        std::fill_n(image, row_elements(), T{0});

        for (int64_t i = 0; i < depth.size; ++i) {
            const auto slab = depth.position_of(i, z, geometry_.output[0]);
            for (int64_t j = 0; slab && j < height.size; ++j) {
                const auto window_row = height.position_of(j, y, geometry_.output[1]);
                for (int64_t k = 0; window_row && k < width.size; ++k) {
                    const int64_t tap = (i * height.size + j) * width.size + k;
                    add_tap(columns + tap * columns_[2] + *slab * positions_[0] + *window_row * positions_[1], image,
                            k);
                }
            }
        }
    }

private:
    void add_tap(const T* columns, T* image, int64_t tap) const {
        const op::WindowAxis& width = geometry_.window[2];
        const Range xs = width.positions_inside(tap, geometry_.output[2], geometry_.input[2]);
        if (xs.size() == 0) return;
        const T* from = columns + xs.begin * positions_[2];
        T* to = image + width.coordinate(xs.begin, tap) * pixels_[2];
        if (is_channels_last_) {
            add_matrix(from, {positions_[2], columns_[1]}, to, {width.stride * pixels_[2], 1}, xs.size(),
                       geometry_.channels);
        } else {
            add_matrix(from, {0, positions_[2]}, to, {0, width.stride}, 1, xs.size());
        }
    }

    Geometry geometry_;
    Strides columns_;
    std::array<int64_t, 3> positions_;
    std::array<int64_t, 3> pixels_;
    bool is_channels_last_;
    int64_t planes_;
};

}  // namespace

Operand plan(const Request& request, const op::Fold& fold) {
    const Operand& columns = request.inputs[0];
    const int rank = request.result.shape.rank();
    const bool has_channels_last = columns.shape()[1] > 1 && columns.layout.strides[1] == 1;
    const Operand result = request.allocate_result(has_channels_last ? channels_last_axes(rank) : identity_axes(rank));
    visit_float(result.dtype, [&]<class T>(T) {
        const Folding<T> folding(fold.window, columns.layout, result.layout);
        const Split split(folding.rows(), folding.row_elements() + columns.shape().numel() / folding.rows(),
                          request.threads());
        launch(request.planner, op::Fold::name, {columns}, {result}, [folding, split](Arguments arguments) {
            split.run([&](Range range, int) {
                for (int64_t row = range.begin; row < range.end; ++row) {
                    folding.fold_row(arguments.at<const T>(0), arguments.at<T>(1), row);
                }
            });
        });
    });
    return result;
}

}  // namespace muster::cpu

#include <cmath>
#include <random>

#include "base/error.hpp"
#include "ops/layers.hpp"
#include "selftest/op_table.hpp"

namespace muster::selftest {
namespace {

using enum DType;
using op::Window;

Window square(int64_t size, int64_t stride, int64_t padding, int64_t dilation = 1) {
    return Window(2, {size, stride, dilation, padding, padding});
}

Shape kernel_shape(int64_t first, int64_t second, const Window& window) {
    Shape shape = op::window_sizes(window);
    shape.insert(0, second);
    shape.insert(0, first);
    return shape;
}

/// A convolution with a bias, a residual and an activation.
void add_conv(OpCases& cases, const Shape& image, int64_t outputs, const Window& window, int64_t groups = 1,
              DType dtype = f32, op::Function activation = op::Function::clamp) {
    Shape result = op::window_positions(window, image);
    result[1] = outputs;
    const Shape kernel = kernel_shape(outputs, image[1] / groups, window);
    cases.push_back({fmt::format("conv of {}{} by {} to {}", dtype, image, kernel, result),
                     {{image, dtype}, weight(kernel, dtype), weight({outputs}, dtype), {result, dtype}},
                     [=](CaseInputs in) {
                         return op::unary(activation, op::conv(in[0], in[1], in[2], window, groups) + in[3], -2, 30);
                     }});
}

/// A depthwise convolution with 1 x 1 ones before it, after it, or both.
void add_separable(OpCases& cases, const Shape& image, const Window& window, bool expands, bool projects) {
    const int64_t wide = expands ? 19 : image[1];
    Shape result = op::window_positions(window, image);
    result[1] = 7;
    cases.push_back(
        {fmt::format("separable conv of {} by {}, {} and {}", image, op::window_sizes(window), expands, projects),
         {{image},
          weight({wide, image[1], 1, 1}),
          weight(kernel_shape(wide, 1, window)),
          weight({wide}),
          weight({7, wide, 1, 1}),
          {result}},
         [=](CaseInputs in) {
             op::Value x = expands ? op::relu(op::conv(in[0], in[1], in[3], Window(2))) : in[0];
             x = op::unary(op::Function::silu, op::conv(x, in[2], in[3], window, wide), 1);
             return projects ? op::conv(x, in[4], {}, Window(2)) + in[5] : x;
         }});
}

void add_pools(OpCases& cases, const CaseInput& image, const Window& window, bool ceil_mode) {
    for (const op::Pooling kind : {op::Pooling::max, op::Pooling::average, op::Pooling::average_with_padding}) {
        cases.push_back(
            {fmt::format("pool {} of {} by {}", static_cast<int>(kind), image.shape, op::window_sizes(window)),
             {image},
             [=](CaseInputs in) { return op::pool(kind, in[0], window, ceil_mode); }});
    }
}

/// Windows of every kind over small images, with padding that may be wider than the window.
void add_random_windows(OpCases& cases) {
    std::mt19937 random(3);
    const auto up_to = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
    for (int round = 0; round < 45; ++round) {
        const int64_t groups = up_to(3);
        Shape image{up_to(2), groups * up_to(3)};
        Window window;
        for (int axis = 0; axis <= round % 3; ++axis) {
            window.push_back({up_to(3), up_to(3), up_to(2), up_to(4) - 1, up_to(4) - 1});
            const op::WindowAxis& added = window.back();
            image.push_back(std::max<int64_t>(added.span() - added.pad_begin - added.pad_end, 1) +
                            up_to(round % 3 == 0 ? 20 : 4) - 1);
        }
        add_conv(cases, image, groups * up_to(3), window, groups, round % 5 == 0 ? f64 : f32);
        add_conv(cases, image, image[1], window, image[1]);
        add_pools(cases, {image, round % 5 == 0 ? f64 : f32}, window, round % 2 == 0);

        const Shape size = image.sub(2, image.rank());
        cases.push_back({fmt::format("unfold and fold {}", image), {{image}}, [=](CaseInputs in) {
                             return op::fold(op::unfold(in[0], window), window, size);
                         }});
        cases.push_back({fmt::format("transposed conv of {}", image),
                         {{image}, weight(kernel_shape(image[1], 3, window)), weight({3 * groups})},
                         [=](CaseInputs in) {
                             return op::conv_transpose(in[0], in[1], in[2], window, Shape::filled(size.rank(), 7),
                                                       groups);
                         }});
    }
}

void add_grid_samples(OpCases& cases, const op::GridSample& options) {
    const auto add = [&](const char* what, const CaseInput& image, const CaseInput& grid) {
        cases.push_back(
            {fmt::format("grid sample {} of {}: filter {}, outside {}, aligned {}", what, image.shape,
                         static_cast<int>(options.filter), static_cast<int>(options.outside), options.align_corners),
             {image, grid},
             [=](CaseInputs in) { return op::grid_sample(options, in[0], in[1]); }});
    };
    // More points than a block, with the last vector cut short.
    add("in f32", {{2, 3, 5, 7}}, {{2, 7, 19, 2}, f32, -2.5, 2.5});
    add("in f64", {{1, 2, 1, 4}, f64}, {{1, 3, 3, 2}, f64, -2.5, 2.5});
    const double far = options.outside == op::GridSample::Outside::reflection ? 4.25 : 0x1p100;
    const std::vector<double> corners{NAN, 0.25, INFINITY, -1, -INFINITY, 1, far, -far, 0.125, 0.75, -0.375};
    add("at the corners", {{1, 2, 3, 5}}, {.shape = {1, 1, 11, 2}, .values = corners});
    if (options.filter == op::GridSample::Filter::cubic) return;
    add("in f32", {{1, 2, 3, 4, 5}}, {{1, 2, 3, 5, 3}, f32, -1.5, 1.5});
    add("at the corners", {{1, 1, 2, 3, 5}}, {.shape = {1, 1, 1, 11, 3}, .values = corners});
}

}  // namespace

void add_spatial_cases(OpCases& cases) {
    using enum op::GridSample::Filter;
    using enum op::GridSample::Outside;
    for (const auto filter : {linear, nearest, cubic}) {
        for (const auto outside : {zeros, border, reflection}) {
            for (const bool align_corners : {false, true}) add_grid_samples(cases, {filter, outside, align_corners});
        }
    }
    add_random_windows(cases);
    add_spatial_edges(cases);
    add_conv(cases, {1, 3, 30, 33}, 18, square(7, 2, 3));
    add_conv(cases, {2, 24, 15, 15}, 35, square(1, 1, 0));
    add_conv(cases, {1, 40, 9, 9}, 24, square(1, 2, 0), 2);
    add_conv(cases, {1, 70, 7, 7}, 20, square(3, 2, 1));
    add_conv(cases, {2, 3, 16, 16}, 9, square(8, 8, 0));
    add_conv(cases, {2, 65, 5, 6}, 19, square(3, 1, 4, 4));
    add_conv(cases, {1, 64, 14, 15}, 32, square(3, 1, 2, 2));
    add_conv(cases, {1, 0, 4, 4}, 3, square(3, 1, 1));

    // Groups of whole vectors, of one cut short, and too wide to be read in place.
    add_conv(cases, {2, 24, 5, 7}, 48, square(3, 1, 1), 3);
    add_conv(cases, {1, 10, 9, 6}, 38, square(3, 2, 1), 2, f32, op::Function::leaky_relu);
    add_conv(cases, {1, 6, 6, 5}, 70, square(3, 1, 1), 2);

    // Large enough for Winograd's algorithm, with tiles and vectors that are cut short.
    add_conv(cases, {1, 32, 16, 16}, 32, square(3, 1, 1));
    add_conv(cases, {2, 21, 11, 10}, 70, square(3, 1, 1), 1, f32, op::Function::leaky_relu);
    add_conv(cases, {1, 35, 26, 23}, 19, {{3, 1, 1, 0, 0}, {3, 1, 1, 4, 2}});
    add_conv(cases, {1, 67, 7, 7}, 53, square(3, 1, 1));

    for (const Window& window : {square(3, 1, 1), square(3, 2, 1), square(5, 1, 2), square(5, 2, 0), square(7, 1, 3)}) {
        add_conv(cases, {1, 35, 7, 39}, 35, window, 35, f32,
                 window[0].size == 5 ? op::Function::leaky_relu : op::Function::clamp);
    }
    // Filters of planes: several strips of which the last is short, uneven padding, one channel, and a signal.
    add_conv(cases, {2, 3, 61, 67}, 3, square(3, 1, 1), 3);
    add_conv(cases, {1, 2, 19, 21}, 2, {{3, 1, 2, 5, 0}, {4, 1, 3, 0, 7}}, 2, f32, op::Function::leaky_relu);
    add_conv(cases, {2, 1, 20, 17}, 1, square(7, 1, 3));
    add_conv(cases, {2, 5, 131}, 5, {{5, 1, 3, 12, 0}}, 5);
    for (const Window& window : {square(3, 1, 1), square(3, 2, 1), square(3, 1, 5, 2), square(2, 3, 0)}) {
        add_separable(cases, {2, 3, 23, 30}, window, true, true);
        add_separable(cases, {1, 3, 40, 25}, window, true, false);
        add_separable(cases, {3, 9, 5, 6}, window, false, true);
    }
    add_pools(cases, {{2, 3, 131}}, {{3, 2, 1, 0, 0}}, false);
    add_pools(cases, {{2, 3, 130}}, {{3, 2, 1, 0, 0}}, true);
    add_pools(cases, {{1, 2, 5, 70}}, {{2, 1, 1, 3, 0}, {3, 3, 2, 2, 1}}, false);
    add_pools(cases, {{2, 71, 12, 12}}, square(3, 2, 1), false);
    add_pools(cases, {.shape = {1, 9, 4, 4}, .values = {1, 2, 3, NAN, 4, 5, -INFINITY, 6, 7, 8, 9, 1, 2}},
              square(2, 2, 0), false);
}

}  // namespace muster::selftest

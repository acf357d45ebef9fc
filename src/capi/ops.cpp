#include "muster/ops.hpp"

#include <array>

#include "capi/boundary.hpp"
#include "muster/c/ops.h"

using namespace muster;
using namespace muster::capi;

namespace {

constexpr std::array grid_modes{"bilinear", "nearest", "bicubic"};
constexpr std::array grid_paddings{"zeros", "border", "reflection"};

}  // namespace

muster_error* muster_add(const muster_tensor* input, const muster_tensor* other, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::add(given(input, "input"), given(other, "other")); });
}

muster_error* muster_sub(const muster_tensor* input, const muster_tensor* other, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::sub(given(input, "input"), given(other, "other")); });
}

muster_error* muster_mul(const muster_tensor* input, const muster_tensor* other, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::mul(given(input, "input"), given(other, "other")); });
}

muster_error* muster_div(const muster_tensor* input, const muster_tensor* other, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::div(given(input, "input"), given(other, "other")); });
}

muster_error* muster_matmul(const muster_tensor* input, const muster_tensor* other, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::matmul(given(input, "input"), given(other, "other")); });
}

muster_error* muster_relu(const muster_tensor* input, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::relu(given(input, "input")); });
}

muster_error* muster_gelu(const muster_tensor* input, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::gelu(given(input, "input")); });
}

muster_error* muster_softmax(const muster_tensor* input, int64_t dim, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::softmax(given(input, "input"), dim); });
}

muster_error* muster_transpose(const muster_tensor* input, int64_t dim0, int64_t dim1, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::transpose(given(input, "input"), dim0, dim1); });
}

muster_error* muster_conv1d(const muster_tensor* input, const muster_tensor* weight, const muster_tensor* bias,
                            int64_t stride, int64_t padding, int64_t dilation, int64_t groups, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::conv1d(given(input, "input"), given(weight, "weight"), optional(bias), stride, padding, dilation,
                           groups);
    });
}

muster_error* muster_conv2d(const muster_tensor* input, const muster_tensor* weight, const muster_tensor* bias,
                            const int64_t stride[2], const int64_t padding[2], const int64_t dilation[2],
                            int64_t groups, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::conv2d(given(input, "input"), given(weight, "weight"), optional(bias),
                           integers(stride, 2, "stride"), integers(padding, 2, "padding"),
                           integers(dilation, 2, "dilation"), groups);
    });
}

muster_error* muster_conv3d(const muster_tensor* input, const muster_tensor* weight, const muster_tensor* bias,
                            const int64_t stride[3], const int64_t padding[3], const int64_t dilation[3],
                            int64_t groups, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::conv3d(given(input, "input"), given(weight, "weight"), optional(bias),
                           integers(stride, 3, "stride"), integers(padding, 3, "padding"),
                           integers(dilation, 3, "dilation"), groups);
    });
}

muster_error* muster_conv_transpose1d(const muster_tensor* input, const muster_tensor* weight,
                                      const muster_tensor* bias, int64_t stride, int64_t padding,
                                      int64_t output_padding, int64_t groups, int64_t dilation, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::conv_transpose1d(given(input, "input"), given(weight, "weight"), optional(bias), stride, padding,
                                     output_padding, groups, dilation);
    });
}

muster_error* muster_conv_transpose2d(const muster_tensor* input, const muster_tensor* weight,
                                      const muster_tensor* bias, const int64_t stride[2], const int64_t padding[2],
                                      const int64_t output_padding[2], int64_t groups, const int64_t dilation[2],
                                      muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::conv_transpose2d(given(input, "input"), given(weight, "weight"), optional(bias),
                                     integers(stride, 2, "stride"), integers(padding, 2, "padding"),
                                     integers(output_padding, 2, "output_padding"), groups,
                                     integers(dilation, 2, "dilation"));
    });
}

muster_error* muster_conv_transpose3d(const muster_tensor* input, const muster_tensor* weight,
                                      const muster_tensor* bias, const int64_t stride[3], const int64_t padding[3],
                                      const int64_t output_padding[3], int64_t groups, const int64_t dilation[3],
                                      muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::conv_transpose3d(given(input, "input"), given(weight, "weight"), optional(bias),
                                     integers(stride, 3, "stride"), integers(padding, 3, "padding"),
                                     integers(output_padding, 3, "output_padding"), groups,
                                     integers(dilation, 3, "dilation"));
    });
}

muster_error* muster_max_pool1d(const muster_tensor* input, int64_t kernel, int64_t stride, int64_t padding,
                                int64_t dilation, int ceil_mode, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::max_pool1d(given(input, "input"), kernel, stride, padding, dilation, ceil_mode != 0);
    });
}

muster_error* muster_max_pool2d(const muster_tensor* input, const int64_t kernel[2], const int64_t stride[2],
                                const int64_t padding[2], const int64_t dilation[2], int ceil_mode,
                                muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::max_pool2d(given(input, "input"), integers(kernel, 2, "kernel"), integers(stride, 2, "stride"),
                               integers(padding, 2, "padding"), integers(dilation, 2, "dilation"), ceil_mode != 0);
    });
}

muster_error* muster_avg_pool1d(const muster_tensor* input, int64_t kernel, int64_t stride, int64_t padding,
                                int ceil_mode, int count_include_pad, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::avg_pool1d(given(input, "input"), kernel, stride, padding, ceil_mode != 0, count_include_pad != 0);
    });
}

muster_error* muster_avg_pool2d(const muster_tensor* input, const int64_t kernel[2], const int64_t stride[2],
                                const int64_t padding[2], int ceil_mode, int count_include_pad, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::avg_pool2d(given(input, "input"), integers(kernel, 2, "kernel"), integers(stride, 2, "stride"),
                               integers(padding, 2, "padding"), ceil_mode != 0, count_include_pad != 0);
    });
}

muster_error* muster_adaptive_avg_pool2d(const muster_tensor* input, const int64_t output_size[2],
                                         muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::adaptive_avg_pool2d(given(input, "input"), shape_of(output_size, 2, "output_size"));
    });
}

muster_error* muster_adaptive_max_pool2d(const muster_tensor* input, const int64_t output_size[2],
                                         muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::adaptive_max_pool2d(given(input, "input"), shape_of(output_size, 2, "output_size"));
    });
}

muster_error* muster_unfold(const muster_tensor* input, const int64_t kernel[2], const int64_t dilation[2],
                            const int64_t padding[2], const int64_t stride[2], muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::unfold(given(input, "input"), integers(kernel, 2, "kernel"), integers(dilation, 2, "dilation"),
                           integers(padding, 2, "padding"), integers(stride, 2, "stride"));
    });
}

muster_error* muster_im2col(const muster_tensor* input, const int64_t kernel[2], const int64_t dilation[2],
                            const int64_t padding[2], const int64_t stride[2], muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::im2col(given(input, "input"), integers(kernel, 2, "kernel"), integers(dilation, 2, "dilation"),
                           integers(padding, 2, "padding"), integers(stride, 2, "stride"));
    });
}

muster_error* muster_fold(const muster_tensor* input, const int64_t output_size[2], const int64_t kernel[2],
                          const int64_t dilation[2], const int64_t padding[2], const int64_t stride[2],
                          muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::fold(given(input, "input"), integers(output_size, 2, "output_size"), integers(kernel, 2, "kernel"),
                         integers(dilation, 2, "dilation"), integers(padding, 2, "padding"),
                         integers(stride, 2, "stride"));
    });
}

muster_error* muster_col2im(const muster_tensor* input, const int64_t output_size[2], const int64_t kernel[2],
                            const int64_t dilation[2], const int64_t padding[2], const int64_t stride[2],
                            muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::col2im(given(input, "input"), integers(output_size, 2, "output_size"),
                           integers(kernel, 2, "kernel"), integers(dilation, 2, "dilation"),
                           integers(padding, 2, "padding"), integers(stride, 2, "stride"));
    });
}

muster_error* muster_layer_norm(const muster_tensor* input, const int64_t* normalized_shape, int normalized_rank,
                                const muster_tensor* weight, const muster_tensor* bias, double eps,
                                muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::layer_norm(given(input, "input"), shape_of(normalized_shape, normalized_rank, "normalized_shape"),
                               optional(weight), optional(bias), eps);
    });
}

muster_error* muster_instance_norm(const muster_tensor* input, const muster_tensor* weight, const muster_tensor* bias,
                                   muster_tensor* running_mean, muster_tensor* running_var, int use_input_stats,
                                   double momentum, double eps, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::instance_norm(given(input, "input"), optional(running_mean), optional(running_var),
                                  optional(weight), optional(bias), use_input_stats != 0, momentum, eps);
    });
}

muster_error* muster_pixel_shuffle(const muster_tensor* input, int64_t factor, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::pixel_shuffle(given(input, "input"), factor); });
}

muster_error* muster_pixel_unshuffle(const muster_tensor* input, int64_t factor, muster_tensor** out) {
    return make_tensor(__func__, out, [&] { return ops::pixel_unshuffle(given(input, "input"), factor); });
}

muster_error* muster_bilinear(const muster_tensor* input1, const muster_tensor* input2, const muster_tensor* weight,
                              const muster_tensor* bias, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::bilinear(given(input1, "input1"), given(input2, "input2"), given(weight, "weight"), optional(bias));
    });
}

muster_error* muster_grid_sample(const muster_tensor* input, const muster_tensor* grid, int mode, int padding,
                                 int align_corners, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::grid_sample(given(input, "input"), given(grid, "grid"), choice(grid_modes, mode, "mode"),
                                choice(grid_paddings, padding, "padding"), align_corners != 0);
    });
}

muster_error* muster_scaled_dot_product_attention(const muster_tensor* query, const muster_tensor* key,
                                                  const muster_tensor* value, const muster_tensor* mask, double dropout,
                                                  int causal, const double* scale, muster_tensor** out) {
    return make_tensor(__func__, out, [&] {
        return ops::scaled_dot_product_attention(given(query, "query"), given(key, "key"), given(value, "value"),
                                                 optional(mask), dropout, causal != 0,
                                                 scale != nullptr ? std::optional(*scale) : std::nullopt);
    });
}

muster_error* muster_all_finite(const muster_tensor* input, int* out) {
    return give(__func__, out, [&] { return ops::all_finite(given(input, "input")).to_vector<int>().front(); });
}

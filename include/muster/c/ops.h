/* Ops. <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/tensors.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Any op, by name */

typedef int32_t muster_attribute_kind;
enum {
    MUSTER_ATTRIBUTE_INTEGER = 1, /* also for flags */
    MUSTER_ATTRIBUTE_REAL,
    MUSTER_ATTRIBUTE_TEXT, /* also for dtypes, such as "float32" */
    MUSTER_ATTRIBUTE_INTEGERS,
    MUSTER_ATTRIBUTE_REALS,
    MUSTER_ATTRIBUTE_TENSOR /* such as "out" */
};

typedef struct muster_attribute {
    const char* name;
    muster_attribute_kind kind;
    union {
        int64_t integer;
        double real;
        const char* text;
        const int64_t* integers;
        const double* reals;
        const muster_tensor* tensor;
    } value;
    int count; /* of integers or reals */
} muster_attribute;

/* The inputs fill the op's tensor parameters in order, with NULL for an absent optional one; the attributes fill any
 * parameter by name. The inputs are first moved to `device`, unless that is NULL. `output_count` must be the number of
 * tensors that the op gives. */
MUSTER_API muster_error* muster_op_run(const char* name, const char* device, const muster_tensor* const* inputs,
                                       int input_count, const muster_attribute* attributes, int attribute_count,
                                       muster_tensor** outputs, int output_count);

/* The names of all ops, sorted. */
MUSTER_API muster_error* muster_op_count(int* out);
MUSTER_API muster_error* muster_op_name(int index, const char** out);

/* Ops, as in PyTorch. A `bias` may always be NULL. */

MUSTER_API muster_error* muster_add(const muster_tensor* input, const muster_tensor* other, muster_tensor** out);
MUSTER_API muster_error* muster_sub(const muster_tensor* input, const muster_tensor* other, muster_tensor** out);
MUSTER_API muster_error* muster_mul(const muster_tensor* input, const muster_tensor* other, muster_tensor** out);
MUSTER_API muster_error* muster_div(const muster_tensor* input, const muster_tensor* other, muster_tensor** out);
MUSTER_API muster_error* muster_matmul(const muster_tensor* input, const muster_tensor* other, muster_tensor** out);
MUSTER_API muster_error* muster_relu(const muster_tensor* input, muster_tensor** out);
MUSTER_API muster_error* muster_gelu(const muster_tensor* input, muster_tensor** out);
MUSTER_API muster_error* muster_softmax(const muster_tensor* input, int64_t dim, muster_tensor** out);

/* The result is a view. */
MUSTER_API muster_error* muster_transpose(const muster_tensor* input, int64_t dim0, int64_t dim1, muster_tensor** out);

MUSTER_API muster_error* muster_conv1d(const muster_tensor* input, const muster_tensor* weight,
                                       const muster_tensor* bias, int64_t stride, int64_t padding, int64_t dilation,
                                       int64_t groups, muster_tensor** out);
MUSTER_API muster_error* muster_conv2d(const muster_tensor* input, const muster_tensor* weight,
                                       const muster_tensor* bias, const int64_t stride[2], const int64_t padding[2],
                                       const int64_t dilation[2], int64_t groups, muster_tensor** out);
MUSTER_API muster_error* muster_conv3d(const muster_tensor* input, const muster_tensor* weight,
                                       const muster_tensor* bias, const int64_t stride[3], const int64_t padding[3],
                                       const int64_t dilation[3], int64_t groups, muster_tensor** out);
MUSTER_API muster_error* muster_conv_transpose1d(const muster_tensor* input, const muster_tensor* weight,
                                                 const muster_tensor* bias, int64_t stride, int64_t padding,
                                                 int64_t output_padding, int64_t groups, int64_t dilation,
                                                 muster_tensor** out);
MUSTER_API muster_error* muster_conv_transpose2d(const muster_tensor* input, const muster_tensor* weight,
                                                 const muster_tensor* bias, const int64_t stride[2],
                                                 const int64_t padding[2], const int64_t output_padding[2],
                                                 int64_t groups, const int64_t dilation[2], muster_tensor** out);
MUSTER_API muster_error* muster_conv_transpose3d(const muster_tensor* input, const muster_tensor* weight,
                                                 const muster_tensor* bias, const int64_t stride[3],
                                                 const int64_t padding[3], const int64_t output_padding[3],
                                                 int64_t groups, const int64_t dilation[3], muster_tensor** out);

MUSTER_API muster_error* muster_max_pool1d(const muster_tensor* input, int64_t kernel, int64_t stride, int64_t padding,
                                           int64_t dilation, int ceil_mode, muster_tensor** out);
MUSTER_API muster_error* muster_max_pool2d(const muster_tensor* input, const int64_t kernel[2], const int64_t stride[2],
                                           const int64_t padding[2], const int64_t dilation[2], int ceil_mode,
                                           muster_tensor** out);
MUSTER_API muster_error* muster_avg_pool1d(const muster_tensor* input, int64_t kernel, int64_t stride, int64_t padding,
                                           int ceil_mode, int count_include_pad, muster_tensor** out);
MUSTER_API muster_error* muster_avg_pool2d(const muster_tensor* input, const int64_t kernel[2], const int64_t stride[2],
                                           const int64_t padding[2], int ceil_mode, int count_include_pad,
                                           muster_tensor** out);
MUSTER_API muster_error* muster_adaptive_avg_pool2d(const muster_tensor* input, const int64_t output_size[2],
                                                    muster_tensor** out);
MUSTER_API muster_error* muster_adaptive_max_pool2d(const muster_tensor* input, const int64_t output_size[2],
                                                    muster_tensor** out);

/* im2col is unfold, and col2im is fold. */
MUSTER_API muster_error* muster_unfold(const muster_tensor* input, const int64_t kernel[2], const int64_t dilation[2],
                                       const int64_t padding[2], const int64_t stride[2], muster_tensor** out);
MUSTER_API muster_error* muster_im2col(const muster_tensor* input, const int64_t kernel[2], const int64_t dilation[2],
                                       const int64_t padding[2], const int64_t stride[2], muster_tensor** out);
MUSTER_API muster_error* muster_fold(const muster_tensor* input, const int64_t output_size[2], const int64_t kernel[2],
                                     const int64_t dilation[2], const int64_t padding[2], const int64_t stride[2],
                                     muster_tensor** out);
MUSTER_API muster_error* muster_col2im(const muster_tensor* input, const int64_t output_size[2],
                                       const int64_t kernel[2], const int64_t dilation[2], const int64_t padding[2],
                                       const int64_t stride[2], muster_tensor** out);

/* `weight` may be NULL. */
MUSTER_API muster_error* muster_layer_norm(const muster_tensor* input, const int64_t* normalized_shape,
                                           int normalized_rank, const muster_tensor* weight, const muster_tensor* bias,
                                           double eps, muster_tensor** out);

/* `weight` may be NULL. With `use_input_stats`, the running statistics are updated, or may both be NULL. */
MUSTER_API muster_error* muster_instance_norm(const muster_tensor* input, const muster_tensor* weight,
                                              const muster_tensor* bias, muster_tensor* running_mean,
                                              muster_tensor* running_var, int use_input_stats, double momentum,
                                              double eps, muster_tensor** out);

MUSTER_API muster_error* muster_pixel_shuffle(const muster_tensor* input, int64_t factor, muster_tensor** out);
MUSTER_API muster_error* muster_pixel_unshuffle(const muster_tensor* input, int64_t factor, muster_tensor** out);
MUSTER_API muster_error* muster_bilinear(const muster_tensor* input1, const muster_tensor* input2,
                                         const muster_tensor* weight, const muster_tensor* bias, muster_tensor** out);

enum { MUSTER_GRID_BILINEAR, MUSTER_GRID_NEAREST, MUSTER_GRID_BICUBIC }; /* mode */
enum { MUSTER_GRID_ZEROS, MUSTER_GRID_BORDER, MUSTER_GRID_REFLECTION };  /* padding */
MUSTER_API muster_error* muster_grid_sample(const muster_tensor* input, const muster_tensor* grid, int mode,
                                            int padding, int align_corners, muster_tensor** out);

/* `mask` may be NULL, and so may `scale`, which is then one over the root of the number of features. */
MUSTER_API muster_error* muster_scaled_dot_product_attention(const muster_tensor* query, const muster_tensor* key,
                                                             const muster_tensor* value, const muster_tensor* mask,
                                                             double dropout, int causal, const double* scale,
                                                             muster_tensor** out);

/* Gives 1, or 0 if any element is infinite or NaN. */
MUSTER_API muster_error* muster_all_finite(const muster_tensor* input, int* out);

#ifdef __cplusplus
}
#endif

// A convolution whose groups are too narrow for tiles. An item makes a few pixels of one row of one channel, so that
// each weight is loaded once for all of them; the cache shares the image between neighbouring items.

CONSTANT(depthwise_run, 4);

STRUCT(DepthwiseParameters) {
    // By first pixels: result, image (by batch and group), weights, bias, residual, three coordinates.
    StridedIterator iterator;
    Sliding axes[3];
    INDEX(gap);       // between an item's pixels
    INDEX(channels);  // of the image, in one group
    INDEX(channel_step);
    INDEX(weight_step);  // the weights go by tap, and then by channel
    INDEX(result_step);
    INDEX(residual_step);
    Activation activation;
};

#ifdef KERNEL

// Adds one row of taps. `x` is where the first pixel's window starts.
HELPER void add_row(const DepthwiseParameters p, Pointer row, Index x, Pointer weights,
                    INOUT T sums[depthwise_run]) {
    const Sliding axis = p.axes[2];
    Index weight_at = 0;
    for (Index tap = 0; tap < axis.taps.value; ++tap, x += axis.dilation) {
        NEVER_UNROLL for (Index channel = 0; channel < p.channels; ++channel, weight_at += p.weight_step) {
            const T weight = load_as(weights, weight_at, DATA_DTYPE);
            UNROLL for (int i = 0; i < depthwise_run; ++i) {
                const Index column = x + i * p.gap * axis.stride;
                const Index at = column * axis.image_step + channel * p.channel_step;
                sums[i] += weight * (is_inside(axis, column) ? load_as(row, at, DATA_DTYPE) : 0);
            }
        }
    }
}

#define BUFFERS(INPUT, OUTPUT) INPUT(image) INPUT(weights) INPUT(bias) INPUT(residual) OUTPUT(result)
KERNEL(depthwise, DepthwiseParameters) {
    const Index weight_row = p.axes[2].taps.value * p.channels * p.weight_step;
    FOR_EACH(number, p.iterator.count) {
        Index at[8];
        LOCATE(p.iterator, number, 8, at)
        T sums[depthwise_run];
        UNROLL for (int i = 0; i < depthwise_run; ++i) sums[i] = 0;

        Index weight_at = at[2];
        Index z = window_start(p.axes[0], at[5]);
        for (Index plane = 0; plane < p.axes[0].taps.value; ++plane, z += p.axes[0].dilation) {
            Index y = window_start(p.axes[1], at[6]);
            for (Index row = 0; row < p.axes[1].taps.value; ++row, y += p.axes[1].dilation) {
                if (is_inside(p.axes[0], z) && is_inside(p.axes[1], y)) {
                    const Index row_at = at[1] + z * p.axes[0].image_step + y * p.axes[1].image_step;
                    add_row(p, moved_as(image, row_at, DATA_DTYPE), window_start(p.axes[2], at[7]),
                            moved_as(weights, weight_at, DATA_DTYPE), sums);
                }
                weight_at += weight_row;
            }
        }

        UNROLL for (int i = 0; i < depthwise_run; ++i) {
            const Index further = i * p.gap;
            if (at[7] + further >= p.axes[2].positions.value) continue;
            const Index beside = at[4] + further * p.residual_step;
            const T value = after_product(sums[i], bias, at[3], residual, beside, p.activation);
            store_as(result, at[0] + further * p.result_step, RESULT_DTYPE, value);
        }
    }
}

#endif

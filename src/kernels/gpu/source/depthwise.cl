// A convolution whose groups are too narrow for tiles. An item makes a few pixels of one row of one channel, so that
// each weight is loaded once for all of them; the cache shares the image between neighbouring items.

enum { depthwise_run = 4 };

typedef struct {
    // By first pixels: result, image (by batch and group), weights, bias, residual, three coordinates.
    StridedIterator iterator;
    Sliding axes[3];
    i64 gap;       // between an item's pixels
    i64 channels;  // of the image, in one group
    i64 channel_step;
    i64 weight_step;  // the weights go by tap, and then by channel
    i64 result_step;
    i64 residual_step;
    Activation activation;
} DepthwiseParameters;

#ifdef KERNEL

// Adds one row of taps. `x` is where the first pixel's window starts.
HELPER void add_row(const DepthwiseParameters* p, GLOBAL const T* row, Index x, GLOBAL const T* weights, T* sums) {
    const Sliding* axis = &p->axes[2];
    Index weight_at = 0;
    for (Index tap = 0; tap < (Index)axis->taps.value; ++tap, x += (Index)axis->dilation) {
        for (Index channel = 0; channel < (Index)p->channels; ++channel, weight_at += (Index)p->weight_step) {
            const T weight = weights[weight_at];
            UNROLL for (int i = 0; i < depthwise_run; ++i) {
                const Index column = x + i * (Index)p->gap * (Index)axis->stride;
                const Index at = column * (Index)axis->image_step + channel * (Index)p->channel_step;
                sums[i] += weight * (is_inside(axis, column) ? row[at] : 0);
            }
        }
    }
}

KERNEL(depthwise)(INPUT(image), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(result), DepthwiseParameters p) {
    const Index weight_row = (Index)p.axes[2].taps.value * (Index)p.channels * (Index)p.weight_step;
    FOR_EACH(number, p.iterator.count) {
        Index at[8];
        locate(&p.iterator, number, 8, at);
        T sums[depthwise_run];
        UNROLL for (int i = 0; i < depthwise_run; ++i) sums[i] = 0;

        Index weight_at = at[2];
        Index z = window_start(&p.axes[0], at[5]);
        for (Index plane = 0; plane < (Index)p.axes[0].taps.value; ++plane, z += (Index)p.axes[0].dilation) {
            Index y = window_start(&p.axes[1], at[6]);
            for (Index row = 0; row < (Index)p.axes[1].taps.value; ++row, y += (Index)p.axes[1].dilation) {
                if (is_inside(&p.axes[0], z) && is_inside(&p.axes[1], y)) {
                    const Index row_at = at[1] + z * (Index)p.axes[0].image_step + y * (Index)p.axes[1].image_step;
                    add_row(&p, READ(T, image) + row_at, window_start(&p.axes[2], at[7]), READ(T, weights) + weight_at,
                            sums);
                }
                weight_at += weight_row;
            }
        }

        UNROLL for (int i = 0; i < depthwise_run; ++i) {
            const Index further = i * (Index)p.gap;
            if (at[7] + further >= (Index)p.axes[2].positions.value) continue;
            const Index beside = at[4] + further * (Index)p.residual_step;
            const T value = after_product(sums[i], READ(T, bias), at[3], READ(T, residual), beside, &p.activation);
            WRITE(T, result)[at[0] + further * (Index)p.result_step] = value;
        }
    }
}

#endif

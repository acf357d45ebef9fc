// How a window slides along one axis of an image. Kernels see three such axes, of which the first may have size 1.

typedef struct {
    Divisor taps;
    Divisor positions;
    i64 size;  // of the image
    i64 image_step;
    i64 stride;
    int dilation;  // op::WindowAxis::check bounds these two, and the depthwise kernel has no parameter bytes to spare
    int pad_begin;
} Sliding;

#ifdef KERNEL

// The coordinate of a window's first tap.
HELPER Index window_start(const Sliding* axis, Index position) {
    return position * (Index)axis->stride - (Index)axis->pad_begin;
}

HELPER bool is_inside(const Sliding* axis, Index coordinate) {
#if INDEX_BITS == 32
    return (u32)coordinate < (u32)axis->size;
#else
    return (u64)coordinate < (u64)axis->size;
#endif
}

// How many of a window's taps come before `limit`.
HELPER Index taps_before(const Sliding* axis, Index start, Index limit) {
    const Index taps = (Index)axis->taps.value;
    const Index dilation = (Index)axis->dilation;
    if (start >= limit) return 0;
    return start + (taps - 1) * dilation < limit ? taps : (limit - start + dilation - 1) / dilation;
}

#endif

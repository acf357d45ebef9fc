// How a window slides along one axis of an image. Kernels see three such axes, of which the first may have size 1.

STRUCT(Sliding) {
    Divisor taps;
    Divisor positions;
    INDEX(size);  // of the image
    INDEX(image_step);
    INDEX(stride);
    int dilation;  // op::WindowAxis::check bounds these two, and the depthwise kernel has no parameter bytes to spare
    int pad_begin;
};

#ifdef KERNEL

// The coordinate of a window's first tap.
HELPER Index window_start(const Sliding axis, Index position) { return position * axis.stride - axis.pad_begin; }

HELPER bool is_inside(const Sliding axis, Index coordinate) {
#if INDEX_BITS == 32
    return u32(coordinate) < u32(axis.size);
#else
    return is_less(word(coordinate), word(axis.size));
#endif
}

// How many of a window's taps come before `limit`.
HELPER Index taps_before(const Sliding axis, Index start, Index limit) {
    const Index taps = axis.taps.value;
    const Index dilation = axis.dilation;
    if (start >= limit) return 0;
    return start + (taps - 1) * dilation < limit ? taps : (limit - start + dilation - 1) / dilation;
}

#endif

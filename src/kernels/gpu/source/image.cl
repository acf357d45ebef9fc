// The left operand of a convolution as a matmul: pixels by (tap, channel). An element's place in the image is the sum
// of two points: the corner of its row's window, and the shift of its tap and channel.

STRUCT(Image) {
    Sliding axes[3];
    Divisor channels;  // of one group, and for tensor cores rounded up to whole chunks
    INDEX(real_channels);
    INDEX(channel_step);
    INDEX(image_step);
};

#ifdef KERNEL

STRUCT(Point) {
    Index at;
    Index coordinates[3];
};

// It may lie in the padding.
HELPER Point corner_of(const Image image, Index row) {
    Point corner;
    corner.at = 0;
    UNROLL for (int axis = 2; axis >= 0; --axis) {
        const Division along = divide(row, image.axes[axis].positions);
        row = along.quotient;
        corner.coordinates[axis] = window_start(image.axes[axis], along.remainder);
        corner.at += corner.coordinates[axis] * image.axes[axis].image_step;
    }
    corner.at += row * image.image_step;
    return corner;
}

// `tap` is a depth divided by the channels.
HELPER Point shift_of(const Image image, Division tap) {
    Point shift;
    shift.at = tap.remainder * image.channel_step;
    UNROLL for (int axis = 2; axis >= 0; --axis) {
        tap = divide(tap.quotient, image.axes[axis].taps);
        shift.coordinates[axis] = tap.remainder * image.axes[axis].dilation;
        shift.at += shift.coordinates[axis] * image.axes[axis].image_step;
    }
    return shift;
}

HELPER bool is_pixel(const Image image, const Point corner, const Point shift) {
    int inside = 1;
    UNROLL for (int axis = 0; axis < 3; ++axis)
        inside &= int(is_inside(image.axes[axis], corner.coordinates[axis] + shift.coordinates[axis]));
    return inside != 0;
}

HELPER Pointer channels_of_group(const Image image, Pointer pixels, Index group) {
    return moved_as(pixels, group * image.real_channels * image.channel_step, DATA_DTYPE);
}

#endif

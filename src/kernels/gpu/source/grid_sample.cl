// An item makes one element. See op::GridSample for what becomes of points that are not finite.

STRUCT(GridSampleParameters) {
    StridedIterator iterator;     // result, image (by batch and channel), grid
    i64 sizes[3];  // from the last axis, as a point lists its coordinates
    i64 image_steps[3];
    INDEX(coordinate_step);
    INDEX(is_volume);
    INDEX(taps);  // along each axis: 1 is nearest, 2 linear and 4 cubic
    INDEX(keeps_inside);
    INDEX(reflects);
    INDEX(aligns_corners);
    Word cubic_a;
};

#ifdef KERNEL

STRUCT(Tap) {
    T weight;
    Index at;
    bool is_inside;
};

HELPER T brought_inside(const GridSampleParameters p, T position, T size) {
    if (p.keeps_inside == 0) return position;
    if (p.reflects != 0) {
        const T edge = p.aligns_corners != 0 ? 0 : -0.5f;
        const T period = 2 * (p.aligns_corners != 0 ? size - 1 : size);
        const T phase = period == 0 ? 0 : fmod(fabs(position - edge), period);
        position = (period - phase < phase ? period - phase : phase) + edge;
    }
    if (position != position) return p.is_volume != 0 ? size - 1 : 0;
    return position < 0 ? 0 : position > size - 1 ? size - 1 : position;
}

// From a coordinate of the grid to a position in the image. The cubic filter brings each tap inside instead.
HELPER T position_of(const GridSampleParameters p, int axis, T coordinate) {
    const T size = T(Index(p.sizes[axis]));
    const T position =
        p.aligns_corners != 0 ? (coordinate + 1) * 0.5f * (size - 1) : ((coordinate + 1) * size - 1) * 0.5f;
    return p.taps == 4 ? position : brought_inside(p, position, size);
}

HELPER Tap tap_of(const GridSampleParameters p, int axis, T position, int number) {
    Tap tap;
    const T size = T(Index(p.sizes[axis]));
    const T below = floor(position);
    if (p.taps == 1) {
        tap.weight = 1;
        position = rint(position);
    } else if (p.taps == 2) {
        tap.weight = 1 - fabs(position - below - T(number));
        position = below + T(number);
    } else {
        const T a = scalar(p.cubic_a);
        const T d = fabs(position - below + T(1 - number));
        tap.weight = d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
        position = brought_inside(p, below + T(number - 1), size);
    }
    tap.is_inside = position >= 0 && position < size;
    // A size beyond 2^24 may have been rounded up.
    const Index last = Index(p.sizes[axis]) - 1;
    tap.at = tap.is_inside ? lesser(Index(position), last) * Index(p.image_steps[axis]) : 0;
    return tap;
}

#define BUFFERS(INPUT, OUTPUT) INPUT(image) INPUT(grid) OUTPUT(result)
KERNEL(grid_sample, GridSampleParameters) {
    const int taps = int(p.taps);
    FOR_EACH(number, p.iterator.count) {
        Index at[3];
        LOCATE(p.iterator, number, 3, at)
        const Pointer point = moved(grid, at[2]);
        const T x = position_of(p, 0, AT(point, 0));
        const T y = position_of(p, 1, AT(point, p.coordinate_step));
        const T z = p.is_volume != 0 ? position_of(p, 2, AT(point, 2 * p.coordinate_step)) : 0;

        // A flat image has one plane, on which z = 0 puts all the weight of this tap.
        const int first_plane = taps == 4 ? 1 : 0;
        T sum = 0;
        for (int k = first_plane; k < (p.is_volume != 0 ? taps : first_plane + 1); ++k) {
            const Tap plane = tap_of(p, 2, z, k);
            for (int j = 0; j < taps; ++j) {
                const Tap row = tap_of(p, 1, y, j);
                for (int i = 0; i < taps; ++i) {
                    const Tap column = tap_of(p, 0, x, i);
                    const bool is_inside = plane.is_inside && row.is_inside && column.is_inside;
                    const T value = is_inside ? AT(image, at[1] + plane.at + row.at + column.at) : 0;
                    if (is_inside || p.is_volume == 0) sum += plane.weight * row.weight * column.weight * value;
                }
            }
        }
        AT(result, at[0]) = sum;
    }
}

#endif

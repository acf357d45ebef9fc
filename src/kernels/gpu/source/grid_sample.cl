// An item makes one element. See op::GridSample for what becomes of points that are not finite.

typedef struct {
    StridedIterator iterator;     // result, image (by batch and channel), grid
    i64 sizes[3];  // from the last axis, as a point lists its coordinates
    i64 image_steps[3];
    i64 coordinate_step;
    i64 is_volume;
    i64 taps;  // along each axis: 1 is nearest, 2 linear and 4 cubic
    i64 keeps_inside;
    i64 reflects;
    i64 aligns_corners;
    u64 cubic_a;
} GridSampleParameters;

#ifdef KERNEL

typedef struct {
    T weight;
    Index at;
    bool is_inside;
} Tap;

HELPER T brought_inside(const GridSampleParameters* p, T position, T size) {
    if (!p->keeps_inside) return position;
    if (p->reflects) {
        const T edge = p->aligns_corners ? 0 : -0.5f;
        const T period = 2 * (p->aligns_corners ? size - 1 : size);
        const T phase = period == 0 ? 0 : fmod(fabs(position - edge), period);
        position = (period - phase < phase ? period - phase : phase) + edge;
    }
    if (position != position) return p->is_volume ? size - 1 : 0;
    return position < 0 ? 0 : position > size - 1 ? size - 1 : position;
}

// From a coordinate of the grid to a position in the image. The cubic filter brings each tap inside instead.
HELPER T position_of(const GridSampleParameters* p, int axis, T coordinate) {
    const T size = (T)(Index)p->sizes[axis];
    const T position = p->aligns_corners ? (coordinate + 1) * 0.5f * (size - 1) : ((coordinate + 1) * size - 1) * 0.5f;
    return p->taps == 4 ? position : brought_inside(p, position, size);
}

HELPER void find_tap(Tap* tap, const GridSampleParameters* p, int axis, T position, int number) {
    const T size = (T)(Index)p->sizes[axis];
    const T below = floor(position);
    if (p->taps == 1) {
        tap->weight = 1;
        position = rint(position);
    } else if (p->taps == 2) {
        tap->weight = 1 - fabs(position - below - (T)number);
        position = below + (T)number;
    } else {
        const T a = scalar(p->cubic_a);
        const T d = fabs(position - below + (T)(1 - number));
        tap->weight = d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
        position = brought_inside(p, below + (T)(number - 1), size);
    }
    tap->is_inside = position >= 0 && position < size;
    // A size beyond 2^24 may have been rounded up.
    tap->at = tap->is_inside ? lesser((Index)position, (Index)p->sizes[axis] - 1) * (Index)p->image_steps[axis] : 0;
}

KERNEL(grid_sample)(INPUT(image), INPUT(grid), OUTPUT(result), GridSampleParameters p) {
    const int taps = (int)p.taps;
    FOR_EACH(number, p.iterator.count) {
        Index at[3];
        locate(&p.iterator, number, 3, at);
        GLOBAL const T* point = READ(T, grid) + at[2];
        const T x = position_of(&p, 0, point[0]);
        const T y = position_of(&p, 1, point[(Index)p.coordinate_step]);
        const T z = p.is_volume ? position_of(&p, 2, point[2 * (Index)p.coordinate_step]) : 0;

        // A flat image has one plane, on which z = 0 puts all the weight of this tap.
        const int first_plane = taps == 4 ? 1 : 0;
        T sum = 0;
        for (int k = first_plane; k < (p.is_volume ? taps : first_plane + 1); ++k) {
            Tap plane;
            find_tap(&plane, &p, 2, z, k);
            for (int j = 0; j < taps; ++j) {
                Tap row;
                find_tap(&row, &p, 1, y, j);
                for (int i = 0; i < taps; ++i) {
                    Tap column;
                    find_tap(&column, &p, 0, x, i);
                    const bool is_inside = plane.is_inside && row.is_inside && column.is_inside;
                    const T value = is_inside ? READ(T, image)[at[1] + plane.at + row.at + column.at] : 0;
                    if (is_inside || !p.is_volume) sum += plane.weight * row.weight * column.weight * value;
                }
            }
        }
        WRITE(T, result)[at[0]] = sum;
    }
}

#endif

// The ways in which reductions and scatters join two elements.

enum { combine_add, combine_mul, combine_min, combine_max, combine_replace };

#ifdef KERNEL

HELPER T combine(int how, T next, T total, int dtype) {
#ifdef REAL
    const bool wins = next != next || (how == combine_min ? next < total : next > total);
#else
    const bool wins = is_below((i64)next, (i64)total, dtype) == (how == combine_min);
#endif
    return how == combine_add               ? total + next
           : how == combine_mul             ? total * next
           : wins || how == combine_replace ? next
                                            : total;
}

#endif

// The ways in which reductions and scatters join two elements.

CONSTANT(combine_add, 0);
CONSTANT(combine_mul, 1);
CONSTANT(combine_min, 2);
CONSTANT(combine_max, 3);
CONSTANT(combine_replace, 4);

#ifdef KERNEL

HELPER T combine(int how, T next, T total, int dtype) {
#ifdef REAL
    const bool wins = next != next || (how == combine_min ? next < total : next > total);
#else
    const bool wins = is_below(next, total, dtype) == (how == combine_min);
#endif
    return how == combine_add               ? add(total, next)
           : how == combine_mul             ? multiply(total, next)
           : wins || how == combine_replace ? next
                                            : total;
}

#endif

// What follows a product: activation(sum + bias + residual).

STRUCT(Activation) {
    INDEX(function);  // for `activation`, a switch that the planner writes. Zero for a clamp, or for none
    Word alpha;
    Word beta;
};

#ifdef KERNEL

HELPER T activate(T x, const Activation chosen) {
#ifdef REAL
    const T alpha = scalar(chosen.alpha);
    const T beta = scalar(chosen.beta);
    return chosen.function == 0 ? CLAMP(x, 0, alpha, beta) : activation(int(chosen.function), x, 0, alpha, beta);
#else
    return x;
#endif
}

HELPER T after_product(T sum, Pointer bias, Index bias_at, Pointer residual, Index residual_at,
                       const Activation chosen) {
    if (bias != NO_POINTER) sum = add(sum, AT(bias, bias_at));
    if (residual != NO_POINTER) sum = add(sum, AT(residual, residual_at));
    return activate(sum, chosen);
}

#endif

// What follows a product: activation(sum + bias + residual).

STRUCT(Activation) {
    INDEX(function);  // for `activation`, a switch that the planner writes. Zero for a clamp, or for none
    Word alpha;
    Word beta;
};

#ifdef KERNEL

HELPER T activate(T x, const Activation chosen) {
#ifdef ONLY_ACTIVATION
    return ONLY_ACTIVATION(x, 0, scalar(chosen.alpha), scalar(chosen.beta));
#elif defined(REAL)
    const T alpha = scalar(chosen.alpha);
    const T beta = scalar(chosen.beta);
    return chosen.function == 0 ? CLAMP(x, 0, alpha, beta) : activation(int(chosen.function), x, 0, alpha, beta);
#else
    return x;
#endif
}

HELPER T after_product(T sum, Pointer bias, Index bias_at, Pointer residual, Index residual_at,
                       const Activation chosen) {
    if (bias != NO_POINTER) sum = add(sum, load_as(bias, bias_at, BIAS_DTYPE));
    if (residual != NO_POINTER) sum = add(sum, load_as(residual, residual_at, RESIDUAL_DTYPE));
    return activate(sum, chosen);
}

#endif

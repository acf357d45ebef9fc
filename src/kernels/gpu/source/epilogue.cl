// What follows a product: activation(sum + bias + residual).

typedef struct {
    i64 function;  // for `activation`, a switch that the planner writes. Zero for a clamp, or for none
    u64 alpha;
    u64 beta;
} Activation;

#ifdef KERNEL

HELPER T after_product(T sum, GLOBAL const T* bias, Index bias_at, GLOBAL const T* residual, Index residual_at,
                       const Activation* chosen) {
    if (bias != 0) sum += bias[bias_at];
    if (residual != 0) sum += residual[residual_at];
#ifdef REAL
    const T alpha = scalar(chosen->alpha);
    const T beta = scalar(chosen->beta);
    return chosen->function == 0 ? CLAMP(sum, 0, alpha, beta) : activation((int)chosen->function, sum, 0, alpha, beta);
#else
    return sum;
#endif
}

#endif

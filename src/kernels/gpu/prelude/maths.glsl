// C's maths library, to a few units in the last place. Vulkan lacks half of it, has none of it in f64, and lets the rest
// be off by up to 4,096 units, or undefined outside a small range. Real is replaced by f32 or f64.

#undef sqrt

bool is_finite(Real x) { return abs(x) < POSITIVE_INFINITY; }
Real with_sign(Real magnitude, Real x) { return has_sign(x) ? -magnitude : magnitude; }
Real c_fmax(Real x, Real y) { return x != x || y > x ? y : x; }

// What rounding takes from x * y (Dekker).
Real product_error(Real x, Real y) {
    const Real x_high = leading_digits(x), y_high = leading_digits(y);
    precise Real x_low = x - x_high, y_low = y - y_high;
    precise Real error = x_high * y_high - x * y + x_high * y_low + x_low * y_high + x_low * y_low;
    return error;
}

// x - y * z where that nearly cancels. Below this size, parts of it would be flushed to zero.
#define LEAST_REFINED 1e-25
Real shortfall(Real x, Real y, Real z) {
    precise Real rest = x - y * z - product_error(y, z);
    return rest;
}

// Vulkan's own may be 2.5 units off, so that floor(6 / 3) is 1.
Real divided(Real x, Real y) {
    precise Real rough = x / y;
    precise Real refined = rough + shortfall(x, rough, y) / y;
    return abs(x) > LEAST_REFINED && rough != 0 && is_finite(refined) ? refined : rough;
}

Real c_sqrt(Real x) {
    precise Real rough = sqrt(x);
    precise Real refined = rough + shortfall(x, rough, rough) / (2 * rough);
    return x < 0 ? NOT_A_NUMBER : x > LEAST_REFINED && is_finite(refined) ? refined : rough;
}

// x * 2^exponent, in two steps because ldexp may neither overflow nor underflow.
Real scaled(Real x, int exponent) {
    precise Real result = x * ldexp(Real(1), exponent >> 1) * ldexp(Real(1), exponent - (exponent >> 1));
    return result;
}

// frexp, also of subnormal numbers.
Real mantissa(Real x, out int exponent) {
    const int boost = x < LEAST_REFINED ? 64 : 0;
    const Real result = frexp(x * ldexp(Real(1), boost), exponent);
    exponent -= boost;
    return result;
}

// For |x| < 0.35.
Real expm1_series(Real x) {
    Real sum = 1;
    UNROLL for (int k = IS_WIDE_Real ? 13 : 7; k > 1; --k) sum = 1 + sum * (x * (1 / Real(k)));
    return x * sum;
}

// `extra` is what x lost to rounding.
Real exp_of_sum(Real x, Real extra) {
    const Real limit = IS_WIDE_Real ? 800 : 120;
    const Real bounded = x > limit ? limit : x < -limit ? -limit : x;
    const Real twos = roundEven(bounded * Real(1 / (LOG_2_HIGH + LOG_2_LOW)));
    precise Real rest = bounded - twos * Real(LOG_2_HIGH) - twos * Real(LOG_2_LOW) + (bounded == x ? extra : 0);
    return scaled(1 + expm1_series(rest), int(twos));
}

Real c_exp(Real x) { return exp_of_sum(x, Real(0)); }
Real c_expm1(Real x) { return abs(x) < 0.35 ? expm1_series(x) : c_exp(x) - 1; }

// 1 / 3 + y / 5 + y^2 / 7 and so on, for |y| < 0.04: the series of atanh and atan, after their first terms.
Real odd_series(Real y) {
    Real sum = 0;
    UNROLL for (int k = IS_WIDE_Real ? 11 : 5; k > 0; --k) sum = sum * y + 1 / Real(2 * k + 1);
    return sum;
}

// Of a positive, finite number, and what that lost to rounding. log m = 2 atanh((m - 1) / (m + 1)).
Real log_and_error(Real x, out Real error) {
    int twos;
    Real m = mantissa(x, twos);
    if (m < Real(SQRT_HALF)) m *= 2, --twos;
    precise Real sum = m + 1;
    precise Real s = (m - 1) / sum;
    precise Real s_error = (shortfall(m - 1, s, sum) - s * (m - (sum - 1))) / sum;
    precise Real whole = twos * Real(LOG_2_HIGH);
    precise Real high = whole + 2 * s;
    precise Real low = whole - high + 2 * s + (2 * s * s * s * odd_series(s * s) + 2 * s_error + twos * Real(LOG_2_LOW));
    precise Real result = high + low;
    precise Real rest = high - result + low;
    error = rest;
    return result;
}

Real c_log(Real x) {
    Real error;
    return x == 0 ? -POSITIVE_INFINITY : x < 0 ? NOT_A_NUMBER : is_finite(x) ? log_and_error(x, error) : x;
}

Real c_log1p(Real x) {
    precise Real sum = 1 + x;
    precise Real lost = (x - (sum - 1)) / sum;
    return c_log(sum) + (is_finite(lost) ? lost : 0);
}

Real c_pow(Real x, Real y) {
    const Real base = abs(x);
    const bool is_whole = y == trunc(y);
    Real result = 1;
    if (is_whole && y >= 0 && y <= 8) {
        for (int i = 0; i < int(y); ++i) result *= x;
        return result;
    }
    if (x == 1) return x;
    if (x != x || y != y || (x < 0 && is_finite(x) && !is_whole)) return NOT_A_NUMBER;
    if (base > 0 && is_finite(base) && is_finite(y)) {
        Real error;
        const Real logarithm = log_and_error(base, error);
        precise Real exponent = y * logarithm;
        result = exp_of_sum(exponent, product_error(y, logarithm) + y * error);
    } else if (base != 1) {
        result = (base > 1) == (y > 0) ? POSITIVE_INFINITY : 0;
    }
    return is_whole && y * 0.5 != trunc(y * 0.5) ? with_sign(result, x) : result;
}

// Long division, a bit at a time, in which every step is exact.
Real c_fmod(Real x, Real y) {
    if (!is_finite(x) || y == 0 || y != y) return NOT_A_NUMBER;
    if (abs(x) < abs(y)) return x;
    int place, last_place;
    precise Real rest = mantissa(abs(x), place);
    const Real divisor = mantissa(abs(y), last_place);
    for (; place > last_place; --place) rest = 2 * (rest < divisor ? rest : rest - divisor);
    return with_sign(scaled(rest < divisor ? rest : rest - divisor, last_place), x);
}

// The sine of |x| and so many quarter turns more (Payne and Hanek).
Real sine_after(Real x, u32 quarters) {
    Real angle = abs(x);
    if (!is_finite(x)) return NOT_A_NUMBER;
    if (angle > Real(PI / 4)) {
        int exponent;
        const Real digits = frexp(angle, exponent) * Real(4294967296.0);
        uvec2 turns = turns_of(u32(digits), exponent - 32);
        if (IS_WIDE_Real) {
            const uvec2 more = turns_of(u32(fract(digits) * Real(4294967296.0)), exponent - 64);
            turns += uvec2(more.x, more.y + u32(turns.x + more.x < more.x));
        }
        const u32 nearest = (turns.y + 0x20000000u) >> 30;
        quarters += nearest;
        angle = (Real(int(turns.y - (nearest << 30))) + Real(turns.x) * Real(1 / 4294967296.0lf)) *
                Real(2 * PI / 4294967296.0lf);
    }
    Real sine = 1, cosine = 1;
    UNROLL for (int k = IS_WIDE_Real ? 18 : 10; k > 0; k -= 2) {
        sine = 1 - sine * (angle * angle * (1 / Real(k * (k + 1))));
        cosine = 1 - cosine * (angle * angle * (1 / Real(k * (k - 1))));
    }
    const Real result = (quarters & 1u) != 0 ? cosine : angle * sine;
    return (quarters & 2u) != 0 ? -result : result;
}

Real c_sin(Real x) { return with_sign(sine_after(x, 0u), x); }
Real c_cos(Real x) { return sine_after(x, 1u); }
Real c_tan(Real x) { return c_sin(x) / c_cos(x); }

// Of y / x, neither negative. Halving the angle three times brings it within the series' reach.
Real angle_of(Real y, Real x) {
    UNROLL for (int i = 0; i < 3; ++i) x += c_sqrt(x * x + y * y);
    const Real t = divided(y, x);
    return 8 * (t - t * t * t * odd_series(-t * t));
}

Real c_atan(Real x) { return with_sign(abs(x) > 1 ? angle_of(Real(1), 1 / abs(x)) : angle_of(abs(x), Real(1)), x); }
Real c_asin(Real x) { return with_sign(angle_of(abs(x), c_sqrt((1 - x) * (1 + x))), x); }
Real c_acos(Real x) { return 2 * angle_of(c_sqrt(1 - x), c_sqrt(1 + x)); }

// The square root of e^|x| does not overflow before the result does.
Real c_cosh(Real x) {
    const Real root = c_exp(abs(x) * 0.5);
    precise Real result = root * 0.5 * root + 0.5 / (root * root);
    return result;
}

Real c_sinh(Real x) {
    const Real e = c_expm1(abs(x));
    return with_sign(abs(x) > 20 ? c_cosh(x) : (e + e / (e + 1)) * 0.5, x);
}

Real c_tanh(Real x) {
    const Real e = c_expm1(2 * abs(x));
    return with_sign(abs(x) > 20 ? 1 : e / (e + 2), x);
}

Real log_of_twice(Real x) { return c_log(x) + Real(LOG_2_HIGH + LOG_2_LOW); }

Real c_asinh(Real x) {
    const Real a = abs(x);
    return with_sign(a > 1e9 ? log_of_twice(a) : c_log1p(a + a * a / (1 + c_sqrt(1 + a * a))), x);
}

Real c_acosh(Real x) {
    return x < 1 ? NOT_A_NUMBER : x > 1e9 ? log_of_twice(x) : c_log1p(x - 1 + c_sqrt((x - 1) * (x + 1)));
}

Real c_atanh(Real x) { return with_sign(c_log1p(2 * abs(x) / (1 - abs(x))) * 0.5, x); }

// For |x| < 0.5.
Real erf_series(Real x) {
    Real sum = 0;
    UNROLL for (int k = IS_WIDE_Real ? 12 : 6; k > 0; --k) sum = (sum + 1 / Real(2 * k + 1)) * (x * x * (-1 / Real(k)));
    return x * (1 + sum) * Real(1.12837916709551257lf);  // 2 / sqrt(pi)
}

// For x >= 0.5, by the trapezoidal rule with steps of h, whose error is e^(-pi^2 / h^2) (Chiarella and Reichel).
Real erfc_tail(Real x) {
    const Real h = IS_WIDE_Real ? 0.5 : 0.75;
    const Real decay = Real(IS_WIDE_Real ? 0.77880078307140487lf : 0.56978282473092301lf);  // e^(-h^2)
    x = x > 30 ? 30 : x;
    precise Real square = x * x;
    Real sum = 1 / square, weight = 2, ratio = decay;
    UNROLL for (int k = 1; k <= (IS_WIDE_Real ? 12 : 5); ++k) {
        weight *= ratio;
        ratio *= decay * decay;
        sum += weight / (square + Real(k * k) * h * h);
    }
    const Real pole = x < Real(PI) / h ? 2 / (1 - c_exp(x * (Real(2 * PI) / h))) : 0;
    return x * (h / Real(PI)) * sum * exp_of_sum(-square, -product_error(x, x)) + pole;
}

Real c_erf(Real x) { return abs(x) < 0.5 ? erf_series(x) : with_sign(1 - erfc_tail(abs(x)), x); }

Real c_erfc(Real x) {
    const Real tail = abs(x) < 0.5 ? 1 - erf_series(abs(x)) : erfc_tail(abs(x));
    return x < 0 ? 2 - tail : tail;
}

#define fabs abs
#define rint roundEven
#define fmax c_fmax
#define fmod c_fmod
#define sqrt c_sqrt
#define exp c_exp
#define expm1 c_expm1
#define log c_log
#define log1p c_log1p
#define pow c_pow
#define sin c_sin
#define cos c_cos
#define tan c_tan
#define asin c_asin
#define acos c_acos
#define atan c_atan
#define sinh c_sinh
#define cosh c_cosh
#define tanh c_tanh
#define asinh c_asinh
#define acosh c_acosh
#define atanh c_atanh
#define erf c_erf
#define erfc c_erfc

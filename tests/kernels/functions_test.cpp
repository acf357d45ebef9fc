#include "kernels/cpu/simd/functions.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "kernels/cpu/simd/target.hpp"

namespace muster::testing {
namespace {

// The op table's tolerance has a floor, under which small results could be wrong altogether.
TEST(VectorFunctions, ErfIsAccurateForItsOwnSizeAndStaysWithinOne) {
    std::vector<float> x;
    for (int step = -100 * 64; step < 0; ++step) x.push_back(std::exp2(static_cast<float>(step) / 64));
    for (int step = -6 * 4096; step <= 6 * 4096; ++step) x.push_back(static_cast<float>(step) / 4096);
    std::vector<float> y(x.size());
    const void* argument = x.data();
    for (const int64_t target : cpu::simd_targets()) {
        SCOPED_TRACE(cpu::simd_target_name(target));
        cpu::force_simd_target(target);
        const cpu::Loop erf = cpu::vector_loop(op::Function::erf, DType::f32);
        cpu::force_simd_target(0);
        erf(&argument, y.data(), std::ssize(x), {});
        for (size_t i = 0; i < x.size(); ++i) {
            const double exact = std::erf(double{x[i]});
            ASSERT_NEAR(y[i], exact, 3e-7 * std::abs(exact)) << "at " << x[i];
            ASSERT_LE(std::abs(y[i]), 1) << "at " << x[i];
        }
    }
}

}  // namespace
}  // namespace muster::testing

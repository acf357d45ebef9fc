// Prints the GFLOP/s of f32 multiply-adds alone, on the SIMD target that the kernels use: fma_peak THREADS.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fma_peak.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

double measure_gflops(float factor) {
    constexpr int chains = 12;  // more than the multipliers times their latency
    constexpr int64_t steps = 20'000'000;
    Vec<float> sums[chains];
    for (int i = 0; i < chains; ++i) sums[i] = splat(static_cast<float>(i));
    const auto start = std::chrono::steady_clock::now();
    for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
        for (Vec<float>& sum : sums) sum = hn::MulAdd(sum, splat(factor), splat(1.F));
    }
    Vec<float> total = splat(0.F);
    for (const Vec<float> sum : sums) total = total + sum;
    [[maybe_unused]] const volatile float result = sum_of(total);
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    return 2.0 * chains * steps * lanes<float> / time.count();
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(measure_gflops);

double measure_on_threads(int count) {
    std::vector<double> rates(static_cast<size_t>(count));
    std::vector<std::jthread> threads;
    threads.reserve(rates.size());
    for (double& rate : rates) threads.emplace_back([&rate] { rate = HWY_DYNAMIC_DISPATCH(measure_gflops)(0.5F); });
    threads.clear();
    double total = 0;
    for (const double rate : rates) total += rate;
    return total;
}

}  // namespace muster::cpu

int main(int count, char** arguments) {
    const long threads = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 1;
    std::printf("%f\n", muster::cpu::measure_on_threads(static_cast<int>(std::clamp(threads, 1L, 4096L))));
}
#endif

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/error.hpp"
#include "exec/executable.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "parallel/compute_pool.hpp"
#include "schedule/budget.hpp"
#include "schedule/rates.hpp"
#include "trace/span.hpp"

namespace muster::schedule {
namespace {

using Operation = op::Value (*)(op::Value, op::Value);

hal::Queue& queue_of(runtime::Device& device) { return device.queue(runtime::QueueRole::measure); }

/// The memory bypasses the cache, so that measuring leaves nothing behind.
StridedTensor scratch(runtime::Device& device, DType dtype, const Shape& shape) {
    const size_t bytes = op::Type{dtype, shape}.bytes();
    return {std::make_shared<Storage>(device, bytes, queue_of(device), runtime::Lifetime::lasting), dtype,
            Layout::contiguous(shape)};
}

/// The least time that `work` and the queue take in so many tries, after one to warm up.
double best_of(int tries, hal::Queue& queue, FunctionRef<void()> work) {
    double best = std::numeric_limits<double>::infinity();
    for (int attempt = 0; attempt <= tries; ++attempt) {
        const Stopwatch clock;
        work();
        queue.record()->wait();
        if (attempt > 0) best = std::min(best, clock.seconds());
    }
    return std::max(best, 1e-9);
}

/// Of an operation on a square matrix and itself.
double time_operation(runtime::Device& device, Operation operation, DType dtype, int64_t side, int tries) {
    const std::vector inputs(2, scratch(device, dtype, {side, side}));
    const StridedTensor result = scratch(device, dtype, {side, side});
    // Bytes of 0x3f make an ordinary number in both types. Zeros would let a processor draw less power, and run faster.
    queue_of(device).upload(std::vector(op::Type{dtype, result.shape()}.bytes(), std::byte{0x3f}), inputs[0].address());

    const auto lower = [operation](op::Builder&, std::span<const op::Value> values) {
        return op::Values{operation(values[0], values[1])};
    };
    exec::Executable executable(ir::Function{3, {0, 1}, {2}, {{"calibration", {0, 1}, {2}, ir::Op{lower}}}}, device,
                                {parallel::compute_pool().size()});
    const auto plan = executable.plan(inputs);
    const auto pointers = exec::pointers_to(inputs);
    return best_of(tries, queue_of(device),
                   [&] { exec::replay(plan->segment.program, pointers, {std::array{&result}, &queue_of(device)}); });
}

/// The matmul grows until it lasts about 25 ms. With the smaller ones and the repeats, that is a third of a second.
double product_rate(runtime::Device& device, DType dtype, double launch) {
    constexpr double long_enough = 0.025;
    constexpr std::uint64_t most_bytes = std::uint64_t{4} * 4096 * 4096 * sizeof(double);
    // Two matrices, and as much again for the kernel's own use.
    const auto room = static_cast<double>(room_on(device, most_bytes));
    const double largest = std::min(4096.0, std::sqrt(room / 4 / static_cast<double>(size_of(dtype))));

    const auto seconds_at = [&](int64_t side, int tries) {
        const double seconds = time_operation(device, op::matmul, dtype, side, tries);
        return std::max(seconds - launch, seconds / 10);
    };
    int64_t side = 16;
    double seconds = seconds_at(side, 1);
    // A stall must not end the growth, so a long time is checked.
    while (seconds < long_enough || (seconds = std::min(seconds, seconds_at(side, 3))) < long_enough) {
        const double factor = std::clamp(std::cbrt(1.5 * long_enough / seconds), 1.1, 4.0);
        const int64_t next = round_up(std::llround(static_cast<double>(side) * factor), side < 128 ? 16 : 128);
        if (static_cast<double>(next) > largest) {
            seconds = std::min(seconds, seconds_at(side, 5));
            break;
        }
        try {
            seconds = seconds_at(next, 1);
        } catch (const Error& error) {
            if (error.code() == ErrorCode::out_of_memory) break;
            throw;
        }
        side = next;
    }
    return product_flops(static_cast<double>(side)) / seconds;
}

void measure_link(runtime::Device& device, Rates& rates) {
    constexpr std::uint64_t wanted = std::uint64_t{32} << 20U;
    const auto bytes = static_cast<int64_t>(std::clamp<std::uint64_t>(room_on(device, wanted), 1, wanted));
    const StridedTensor buffer = scratch(device, DType::u8, {bytes});
    std::vector host(static_cast<size_t>(bytes), std::byte{1});
    hal::Queue& queue = queue_of(device);
    rates.upload = static_cast<double>(bytes) / best_of(3, queue, [&] { queue.upload(host, buffer.address()); });
    rates.download = static_cast<double>(bytes) / best_of(3, queue, [&] { queue.download(buffer.address(), host); });
}

}  // namespace

Rates measure_rates(runtime::Device& device) {
    trace::Span span("calibration", "calibrate");
    span.with("device", device.info().key);
    Rates rates;
    if (!device.is_open()) {
        const Stopwatch clock;
        device.backend();
        rates.opening = clock.seconds();
    }
    try {
        const Operation add = [](op::Value a, op::Value b) { return op::binary(op::Function::add, a, b); };
        rates.launch = time_operation(device, add, DType::f32, 1, 10);
        rates.f32 = product_rate(device, DType::f32, rates.launch);
        if (device.info().limits.has_f64) rates.f64 = product_rate(device, DType::f64, rates.launch);
        measure_link(device, rates);
    } catch (const Error& error) {
        device.note_failure(error);
        throw;
    }
    device.trim();  // the kernels' scratch memory, which no other queue could reuse
    return rates;
}

}  // namespace muster::schedule

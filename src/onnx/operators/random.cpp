// Random numbers, drawn on the host. With a seed they are ONNX Runtime's on Linux, run after run: both use the C++
// library's default engine and distributions.

#include <algorithm>
#include <cmath>
#include <random>

#include "base/cancellation.hpp"
#include "base/elements.hpp"
#include "exec/eager.hpp"
#include "onnx/operators/common.hpp"
#include "onnx/weights.hpp"
#include "runtime/registry.hpp"
#include "sys/threads.hpp"

namespace muster::onnx {
namespace random_topic {
namespace {

using Engine = std::minstd_rand0;
using Draw = StridedTensor (*)(const HostCall&, Engine&);

/// Without a seed every run gets a new one, so that forked workers do not repeat each other.
template <Draw Drawn>
void with_engine(Nesting& call) {
    struct Seeded {
        Engine engine;
        ForkSafeMutex mutex{LockRank::leaf};
    };
    const auto seeded = call.attributes.has("seed") ? std::make_shared<Seeded>() : nullptr;
    if (seeded) seeded->engine.seed(convert<std::uint32_t>(call.attributes.real("seed")));
    call.node.action = ir::HostOp{[seeded, attributes = call.attributes](ir::Objects inputs, runtime::Device& device) {
        const auto exchange = [&](const std::optional<Engine>& next) {
            const std::scoped_lock lock(seeded->mutex);
            return next ? std::exchange(seeded->engine, *next) : seeded->engine;
        };
        // Drawing takes other locks, so it goes on with a copy. Runs at the same time may get the same numbers.
        Engine engine = seeded ? exchange({}) : Engine(std::random_device()());
        const StridedTensor drawn = Drawn({inputs, attributes, device}, engine);
        if (seeded) exchange(engine);
        return ir::Objects{exec::moved_to(drawn, device)};
    }};
}

DType dtype_asked(const HostCall& call, DType fallback) {
    return call.attributes.has("dtype") ? to_dtype(call.attributes.integer("dtype")) : fallback;
}

template <class T, class Next>
StridedTensor filled(const Shape& shape, Next next) {
    StridedTensor tensor = StridedTensor::empty(runtime::host_device(), dtype_of<T>(), shape);
    auto* elements = reinterpret_cast<T*>(tensor.host_data());
    for (int64_t i = 0, count = shape.numel(); i < count; ++i) {
        if (i % (1 << 14) == 0) check_cancelled();
        elements[i] = next(i);
    }
    return tensor;
}

/// offset + scale * x, with x from the standard form of a distribution. Without an input the attributes give the shape.
template <template <class> class Distribution>
StridedTensor scaled_draw(const HostCall& call, Engine& engine, double offset, double scale) {
    const Shape shape = call.has(0) ? call.tensor(0).shape() : Shape(call.attributes.integers("shape"));
    const DType dtype = dtype_asked(call, call.has(0) ? call.tensor(0).dtype : DType::f32);
    require(is_float(dtype), "cannot draw {}", dtype);
    const auto draw = [&]<class T>(T) {
        return filled<T>(shape, [&, standard = Distribution<T>()](int64_t) mutable {
            return standard(engine) * static_cast<T>(scale) + static_cast<T>(offset);
        });
    };
    return exec::cast(dtype == DType::f64 ? draw(double{}) : draw(float{}), dtype);
}

StridedTensor normal(const HostCall& call, Engine& engine) {
    return scaled_draw<std::normal_distribution>(call, engine, call.attributes.real("mean", 0),
                                                 call.attributes.real("scale", 1));
}

StridedTensor uniform(const HostCall& call, Engine& engine) {
    const double low = call.attributes.real("low", 0);
    return scaled_draw<std::uniform_real_distribution>(call, engine, low, call.attributes.real("high", 1) - low);
}

StridedTensor bernoulli(const HostCall& call, Engine& engine) {
    const std::vector<double> chances = call.elements<double>(0);
    std::uniform_real_distribution<float> standard;
    const StridedTensor hits =
        filled<std::uint8_t>(call.tensor(0).shape(), [&](int64_t i) { return standard(engine) < chances[i]; });
    return exec::cast(hits, dtype_asked(call, call.tensor(0).dtype));
}

/// From logits. Those that are not finite have no chance.
StridedTensor multinomial(const HostCall& call, Engine& engine) {
    const Shape& shape = call.tensor(0).shape();
    const int64_t samples = call.attributes.integer("sample_size", 1);
    require(shape.rank() == 2 && shape[1] > 0 && samples > 0, "cannot draw {} samples from logits of shape {}", samples,
            shape);
    std::vector<double> totals = call.elements<double>(0);
    const auto row_of = [&](int64_t row) { return std::span(totals).subspan(row * shape[1], shape[1]); };
    for (int64_t row = 0; row < shape[0]; ++row) {
        std::ranges::replace_if(row_of(row), [](double logit) { return !std::isfinite(logit); }, -INFINITY);
        const double largest = std::ranges::max(row_of(row));
        require(std::isfinite(largest), "row {} has no finite logit", row);
        double total = 0;
        for (double& logit : row_of(row)) logit = total += std::exp(logit - largest);
    }
    std::uniform_real_distribution<double> standard;
    const StridedTensor classes = filled<int64_t>({shape[0], samples}, [&](int64_t i) {
        const std::span<double> row = row_of(i / samples);
        return std::ranges::upper_bound(row.first(row.size() - 1), standard(engine) * row.back()) - row.begin();
    });
    return exec::cast(classes, dtype_asked(call, DType::i32));
}

constexpr Operator rows[] = {
    {"Bernoulli", {}, with_engine<bernoulli>, "dtype=TYPE seed"},
    {"Multinomial", {}, with_engine<multinomial>, "dtype=6|7 sample_size seed"},
    {"RandomNormal", {0}, with_engine<normal>, "dtype=TYPE mean scale seed shape"},
    {"RandomNormalLike", {}, with_engine<normal>, "dtype=TYPE mean scale seed"},
    {"RandomUniform", {0}, with_engine<uniform>, "dtype=TYPE high low seed shape"},
    {"RandomUniformLike", {}, with_engine<uniform>, "dtype=TYPE high low seed"},
};

}  // namespace
}  // namespace random_topic

Operators random_operators() { return random_topic::rows; }

}  // namespace muster::onnx

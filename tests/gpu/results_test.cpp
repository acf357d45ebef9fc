// What the portable kernels compute, on PoCL, or on Vulkan if MUSTER_TEST_DRIVER says so.

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "exec/eager.hpp"
#include "gpu/recorder.hpp"
#include "ops/primitive.hpp"
#include "runtime/registry.hpp"
#include "selftest/op_table.hpp"
#include "support/errors.hpp"

namespace muster::testing {
namespace {

using enum DType;
using op::Function;
using selftest::OpCases;
using Bytes = std::vector<std::byte>;

struct HostTensor {
    DType dtype;
    Shape shape;
    Bytes bytes;
};

template <class T>
HostTensor tensor_of(DType dtype, const Shape& shape, const std::vector<T>& values) {
    HostTensor tensor{dtype, shape, Bytes(values.size() * size_of(dtype))};
    for (int64_t i = 0; i < std::ssize(values); ++i) store_element(dtype, tensor.bytes.data(), i, values[i]);
    return tensor;
}

Bytes run_on(const op::Primitive& primitive, const std::vector<StridedTensor>& inputs, const op::Type& type) {
    const auto result = StridedTensor::empty(inputs[0].device(), type.dtype, type.shape);
    exec::run_primitive(primitive, inputs, result, {});
    return exec::read_bytes(result);
}

Bytes run_on(runtime::Device& device, const op::Primitive& primitive, const std::vector<HostTensor>& inputs,
             const op::Type& type) {
    std::vector<StridedTensor> tensors;
    for (const auto& [dtype, shape, bytes] : inputs)
        tensors.push_back(StridedTensor::from_host(device, dtype, shape, bytes));
    return run_on(primitive, tensors, type);
}

op::Map step(Function function, DType result) { return {{{{function}, result, {0, op::arity(function) - 1, 0}}}}; }

class OnGpu : public ::testing::Test {
protected:
    static runtime::Device* pocl_as(const Card& card) {
        // Otherwise it compiles each kernel again for each size of group.
        ::setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
        runtime::Device* device = opencl_device("pthread", card);
        return device != nullptr ? device : opencl_device("cpu-", card);  // its name from version 4 on
    }

    static bool is_vulkan() {
        const char* driver = std::getenv("MUSTER_TEST_DRIVER");
        return driver != nullptr && std::string_view(driver) == "vulkan";
    }

    static runtime::Device* device_as(const Card& card) {
        return is_vulkan() ? vulkan_device(card.compute_units) : pocl_as(card);
    }

    std::vector<DType> reals_of_device() const {
        return gpu->info().limits.has_f64 ? std::vector{f32, f64} : std::vector{f32};
    }

    void SetUp() override {
        static runtime::Device* const first = device_as(one_unit);
        NEED_TOOLKIT(first != nullptr, is_vulkan() ? "lavapipe" : "PoCL");
        gpu = first;
    }

    void check_table(void (*add_cases)(OpCases&)) const {
        static runtime::Device* const lowered = device_as(lowered_limits);
        OpCases cases;
        add_cases(cases);
        ASSERT_FALSE(cases.empty());
        for (const selftest::OpCase& op_case : cases) {
            const selftest::CaseRunner runner(op_case);
            for (const Way way : all_ways) {
                SCOPED_TRACE(fmt::format("{}, run in way {}", op_case.name, static_cast<int>(way)));
                EXPECT_EQ(run_case(runner, way, *gpu), std::nullopt);
                EXPECT_EQ(run_case(runner, way, *lowered), std::nullopt) << "with lowered limits";
            }
        }
    }

    /// The references compute in f64, which cannot hold every integer; the CPU's kernels are checked against NumPy.
    void expect_as_on_cpu(const op::Primitive& primitive, const std::vector<HostTensor>& inputs,
                          const op::Type& type) const {
        const Bytes wanted = run_on(runtime::host_device(), primitive, inputs, type);
        const Bytes got = run_on(*gpu, primitive, inputs, type);
        const size_t size = size_of(type.dtype);
        for (int64_t i = 0; i < type.shape.numel(); ++i) {
            const auto value = [&](const Bytes& bytes) { return load_element<double>(type.dtype, bytes.data(), i); };
            if (std::memcmp(&got[i * size], &wanted[i * size], size) == 0) continue;
            ASSERT_TRUE(std::isnan(value(got)) && std::isnan(value(wanted)))
                << "element " << i << " is " << value(got) << ", not " << value(wanted);
        }
    }

    runtime::Device* gpu = nullptr;
};

TEST_F(OnGpu, ElementwiseCasesMatchTheReferences) { check_table(selftest::add_elementwise_cases); }
TEST_F(OnGpu, MovementCasesMatchTheReferences) { check_table(selftest::add_movement_cases); }
TEST_F(OnGpu, ReductionCasesMatchTheReferences) { check_table(selftest::add_reduction_cases); }
TEST_F(OnGpu, MatMulCasesMatchTheReferences) { check_table(selftest::add_matmul_cases); }
TEST_F(OnGpu, SpatialCasesMatchTheReferences) { check_table(selftest::add_spatial_cases); }
TEST_F(OnGpu, QuantizedCasesMatchTheReferences) { check_table(selftest::add_quantized_cases); }

TEST_F(OnGpu, EveryTileMatchesTheReferencesInHalfFloatsToo) {
    runtime::Device& device = *pocl_as(with_halves);
    for (const selftest::OpCase& op_case : selftest::form_cases(with_halves.tensor_cores, false)) {
        if (op_case.inputs[0].dtype == bf16) continue;  // the mock cards have it, and PoCL is slow to compile
        EXPECT_EQ(run_case(selftest::CaseRunner(op_case), Way::replayed, device), std::nullopt) << op_case.name;
    }
}

TEST_F(OnGpu, AVendorsLibraryIsToldWhereTheMatricesAre) {
    Card card = one_unit;
    card.has_library = true;
    runtime::Device& device = *pocl_as(card);
    OpCases cases;
    selftest::add_library_matmuls(cases);
    for (const selftest::OpCase& op_case : cases) {
        const selftest::CaseRunner runner(op_case);
        const Shape& left = op_case.inputs[0].shape;
        const int64_t depth = left[left.size() - 1];
        const int before = library_matmuls(depth);
        for (const Way way : all_ways) EXPECT_EQ(run_case(runner, way, device), std::nullopt) << op_case.name;
        EXPECT_EQ(library_matmuls(depth), before + 2)
            << "it cannot take the strided operands, and must take the others";
    }
}

constexpr DType whole_dtypes[]{i8, i16, i32, i64, u8, u16, u32, u64, boolean};

/// Wrapped to any width, these include its extremes and its shift counts, and no zero.
std::vector<int64_t> awkward_integers() {
    std::vector<int64_t> values{1, -1, 2, -2, 3, -7, 7, 8, 15, 16, 31, 32, 63, 64, 65};
    for (const int bits : {7, 15, 31, 53, 63}) {
        values.push_back(static_cast<int64_t>((std::uint64_t{1} << bits) - 1));
        values.push_back(static_cast<int64_t>((std::uint64_t{1} << bits) + 1));
    }
    return values;
}

TEST_F(OnGpu, IntegersOfEveryWidthGoAsOnTheCpuAtTheirExtremes) {
    for (const DType dtype : whole_dtypes) {
        const std::vector<int64_t> divisors = awkward_integers();
        std::vector<int64_t> all = divisors;
        all.insert(all.end(), {0, static_cast<int64_t>(std::uint64_t{1} << (8 * size_of(dtype) - 1))});
        const int64_t count = std::ssize(all);
        const HostTensor x = tensor_of(dtype, {count, 1}, all);
        const HostTensor y = tensor_of(dtype, {count - 2}, divisors);

        for (int number = 0; number < op::function_count; ++number) {
            const auto function = static_cast<Function>(number);
            if (!op::accepts(function, false, dtype != boolean) || function == Function::where) continue;
            SCOPED_TRACE(fmt::format("function {} of {}", number, dtype));
            const DType result = op::is_comparison(function) ? boolean : dtype;
            if (op::arity(function) == 1) expect_as_on_cpu(step(function, result), {x}, {result, x.shape});
            if (op::arity(function) == 2)
                expect_as_on_cpu(step(function, result), {x, y}, {result, {count, count - 2}});
        }
        SCOPED_TRACE(fmt::format("lines of {}", dtype));
        expect_as_on_cpu(op::TopK{0, count, false}, {x}, {i64, x.shape});
        for (const Function combine : {Function::add, Function::mul, Function::min, Function::max}) {
            if (!op::accepts(combine, false, dtype != boolean)) continue;
            expect_as_on_cpu(op::Reduce{combine, {0}}, {y}, {dtype, {1}});
            expect_as_on_cpu(op::Reduce{combine, {0}}, {{dtype, {0}, {}}}, {dtype, {1}});
        }
    }
}

TEST_F(OnGpu, CastsSaturateWrapAndRoundAsOnTheCpu) {
    const std::vector<double> reals{0,
                                    -0.0,
                                    0.9,
                                    -1.5,
                                    255.5,
                                    -129,
                                    70000,
                                    3e9,
                                    -3e9,
                                    0x1p63,
                                    0x1p64,
                                    -0x1p63,
                                    1.3e19,
                                    INFINITY,
                                    -INFINITY,
                                    NAN,
                                    is_vulkan() ? 2e-38 : 1e-45,
                                    1e300};  // Vulkan may flush subnormal numbers
    const std::vector<int64_t> integers = awkward_integers();
    const auto check = [&](const HostTensor& x, DType to) {
        SCOPED_TRACE(fmt::format("{} to {}", x.dtype, to));
        expect_as_on_cpu(step(Function::cast, to), {x}, {to, x.shape});
    };
    for (const DType whole : whole_dtypes) {
        const HostTensor x = tensor_of(whole, {std::ssize(integers)}, integers);
        for (const DType other : whole_dtypes) check(x, other);
        for (const DType real : reals_of_device()) {
            check(x, real);
            check(tensor_of(real, {std::ssize(reals)}, reals), whole);
        }
    }

    // Every half float, and the floats at and beside the middle between each two.
    std::vector<int> patterns(1 << 16);
    std::iota(patterns.begin(), patterns.end(), 0);
    for (const DType half : {f16, bf16}) {
        const HostTensor all{half, {1 << 16}, tensor_of(u16, {1 << 16}, patterns).bytes};
        check(all, f32);
        std::vector<float> middles;
        for (int i = 0; i + 1 < 1 << 16; i += 7) {
            const float middle = std::midpoint(load_element<float>(half, all.bytes.data(), i),
                                               load_element<float>(half, all.bytes.data(), i + 1));
            middles.insert(middles.end(), {middle, std::nextafter(middle, 0.F), std::nextafter(middle, INFINITY)});
        }
        check(tensor_of(f32, {std::ssize(middles)}, middles), half);
    }
}

TEST_F(OnGpu, MathsIsWithinAFewUnitsInTheLastPlaceAtEveryMagnitude) {
    for (const DType real : reals_of_device()) {
        const int decades = real == f32 ? 36 : 300;
        const double unit = real == f32 ? 0x1p-23 : 0x1p-52;
        std::vector<double> values{0, 1, -1, 2, 3, -3, 0.5, 0.999, 1.001, 88.5, -85, INFINITY, -INFINITY, NAN};
        const std::vector<double> few = values;
        std::mt19937 random(3);
        const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
        for (int i = 0; i < 300; ++i) {
            const double sign = i % 2 == 0 ? 1 : -1;
            values.insert(values.end(),
                          {between(-1.2, 1.2), between(-12, 12), sign * std::pow(10, between(-decades, decades))});
        }
        std::vector<double> seconds = few;
        seconds.insert(seconds.end(), values.end() - 30, values.end());
        const HostTensor x = tensor_of(real, {std::ssize(values), 1}, values);
        const HostTensor y = tensor_of(real, {std::ssize(seconds)}, seconds);

        const auto check = [&](Function function, double (*exact)(double, double), double units) {
            const bool is_binary = op::arity(function) == 2;
            const int64_t columns = is_binary ? y.shape[0] : 1;
            const Bytes got = run_on(*gpu, step(function, real), is_binary ? std::vector{x, y} : std::vector{x},
                                     {real, {x.shape[0], columns}});
            for (int64_t i = 0; i < x.shape[0] * columns; ++i) {
                const auto a = load_element<double>(real, x.bytes.data(), i / columns);
                const auto b = load_element<double>(real, y.bytes.data(), i % columns);
                const double wanted = real == f32 ? static_cast<float>(exact(a, b)) : exact(a, b);
                const auto value = load_element<double>(real, got.data(), i);
                if (value == wanted || (std::isnan(value) && std::isnan(wanted))) continue;
                // A device may flush subnormal results to zero.
                ASSERT_LE(std::abs(value - wanted), units * unit * std::abs(wanted) + std::pow(10, -decades - 1))
                    << fmt::format("function {} of {} and {} in {} is {}, not {}", static_cast<int>(function), a, b,
                                   real, value, wanted);
                ASSERT_TRUE(std::isfinite(wanted)) << static_cast<int>(function) << " of " << a << " and " << b;
            }
        };
#define CHECK(name, units) check(Function::name, [](double a, double) { return std::name(a); }, units)
        // No more than OpenCL allows each.
        CHECK(sqrt, 0);
        CHECK(exp, 3);
        CHECK(log, 3);
        CHECK(sin, 4);
        CHECK(cos, 4);
        CHECK(tan, 5);
        CHECK(asin, 4);
        CHECK(acos, 4);
        CHECK(atan, 5);
        CHECK(sinh, 4);
        CHECK(cosh, 4);
        CHECK(tanh, 5);
        CHECK(asinh, 4);
        CHECK(acosh, 4);
        CHECK(atanh, 5);
        CHECK(erf, 16);
#undef CHECK
        check(Function::div, [](double a, double b) { return a / b; }, 0);
        check(Function::fmod, [](double a, double b) { return std::fmod(a, b); }, 0);
        check(Function::pow, [](double a, double b) { return std::pow(a, b); }, 16);
    }
}

TEST_F(OnGpu, ABadIndexOrADivisionByZeroIsTheCpusErrorAndTheDeviceCarriesOn) {
    const HostTensor data = tensor_of(f32, {4}, std::vector{1, 2, 3, 4});
    const auto indices = [](int64_t count, int64_t last) {
        std::vector<int64_t> values(count, -4);
        values.back() = last;
        return tensor_of(i64, {count}, values);
    };
    const auto expect_error = [&](const op::Primitive& primitive, const std::vector<HostTensor>& inputs,
                                  const op::Type& type, const char* words) {
        EXPECT_THAT([&] { run_on(*gpu, primitive, inputs, type); }, is_refused(words)) << primitive.name();
    };
    expect_error(op::Gather{0}, {data, indices(700, 4)}, {f32, {700}}, "index 4 is out of range for an axis of size 4");
    expect_error(op::Gather{0}, {{f32, {0}, {}}, indices(700, -4)}, {f32, {700}}, "index -4 is out of range");
    expect_error(op::GatherElements{0}, {data, indices(3, -5)}, {f32, {3}}, "index -5 is out of range");
    expect_error(op::GatherElements{0}, {data, indices(3, int64_t{1} << 32)}, {f32, {3}}, "index 4294967296 is out");
    for (const int64_t count : {3, 300}) {
        const HostTensor updates = tensor_of(f32, {count}, std::vector<int>(count));
        for (const int64_t bad : {9, -9}) {
            expect_error(op::ScatterElements{0, Function::add}, {data, indices(count, bad), updates}, {f32, {4}},
                         "9 is out of range");
        }
    }
    const HostTensor taps = tensor_of(i64, {1, 2}, std::vector{0, 7});
    expect_error(op::Resample{0}, {data, taps, tensor_of(f32, {1, 2}, std::vector{1, 1})}, {f32, {1}},
                 "index 7 is out");
    expect_as_on_cpu(op::Resample{0}, {data, taps, tensor_of(f32, {1, 2}, std::vector{1, 0})}, {f32, {1}});

    const HostTensor numbers = tensor_of(i32, {3}, std::vector{5, 0, 2});
    for (const Function function : {Function::div, Function::fmod, Function::remainder}) {
        expect_error(step(function, i32), {numbers, numbers}, {i32, {3}}, "integer division by zero");
    }
    expect_as_on_cpu(step(Function::add, i32), {numbers, numbers}, {i32, {3}});
}

TEST_F(OnGpu, ElementsThatAreMoreThanTwoToThe31ApartAreFound) {
    // Only the pages of three short rows are ever touched.
    constexpr int64_t apart = (int64_t{1} << 30) + 5;
    if (gpu->info().limits.buffer_bytes < 3 * apart) GTEST_SKIP() << "this machine has too little memory";
    auto rows = StridedTensor::empty(*gpu, u8, {2 * apart + 2}, runtime::Lifetime::lasting);
    rows.layout = {{3, 2}, {apart, 1}};
    const HostTensor values = tensor_of(u8, {3, 2}, std::vector{1, 2, 30, 40, 100, 7});
    for (int64_t row = 0; row < 3; ++row) {
        gpu->queue().upload(std::span(values.bytes).subspan(2 * row, 2), {rows.storage->buffer(), row * apart});
    }
    EXPECT_EQ(exec::read_bytes(exec::contiguous(rows)), values.bytes);
    EXPECT_EQ(run_on(op::Reduce{Function::add, {0}}, {rows}, {u8, {1, 2}}),
              tensor_of(u8, {1, 2}, std::vector{131, 49}).bytes);
}

}  // namespace
}  // namespace muster::testing

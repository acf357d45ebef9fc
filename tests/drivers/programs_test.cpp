// What the layers above make of each driver: transfers, exhaustion, and caches that must level off.

#include <random>

#include "drivers/driver_under_test.hpp"
#include "exec/eager.hpp"
#include "selftest/op_table.hpp"
#include "support/case_runner.hpp"
#include "support/errors.hpp"
#include "tensor/strided_tensor.hpp"

namespace muster::testing {
namespace {

using Programs = DriverUnderTest;

/// Refuses the allocations whose numbers lie in a range, and counts what is held.
struct Shortage {
    Range refused;
    int64_t asked = 0;
    int64_t held = 0;
};

class ShortDevice final : public hal::Device {
public:
    ShortDevice(hal::Device& inner, Shortage& shortage) : inner_(inner), shortage_(shortage) {}

    void* allocate(size_t bytes) override {
        const int64_t number = shortage_.asked++;
        if (number >= shortage_.refused.begin && number < shortage_.refused.end) return nullptr;
        ++shortage_.held;
        return inner_.allocate(bytes);
    }
    void release(void* buffer, size_t bytes) noexcept override {
        --shortage_.held;
        inner_.release(buffer, bytes);
    }
    std::unique_ptr<hal::Queue> create_queue() override { return inner_.create_queue(); }
    std::string compiler_identity() override { return inner_.compiler_identity(); }
    std::string compile(const std::string& source, const std::string& entry) override {
        return inner_.compile(source, entry);
    }
    std::shared_ptr<const hal::Function> load(std::string_view binary, const std::string& entry) override {
        return inner_.load(binary, entry);
    }

private:
    hal::Device& inner_;
    Shortage& shortage_;
};

struct ShortDriver final : hal::Driver {
    explicit ShortDriver(runtime::Device& of) : real(of) {}

    std::string_view name() const override { return real.driver().name(); }
    std::vector<hal::DeviceInfo> enumerate() override { return {real.info()}; }
    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& /*device*/) override {
        return std::make_unique<ShortDevice>(real.backend(), shortage);
    }

    runtime::Device& real;
    Shortage shortage;
};

TEST_F(Programs, FailingEachAllocationGivesTheResultOrATypedErrorAndNoLeak) {
    const OpCase model{"model",
                       {{{1, 2, 5, 5}}, weight({3, 2, 3, 3}), weight({3}), weight({9, 4}), indices({2}, 3)},
                       [](CaseInputs in) {
                           const op::Value image = op::relu(op::conv(in[0], in[1], in[2], {{3}, {3}}));
                           const op::Value rows = op::gather(op::reshape(image, {3, 9}), in[4], 0);
                           return op::softmax(op::matmul(rows, in[3] * 0.5), 1);
                       }};
    const CaseRunner runner(model);
    ShortDriver driver(first());
    runtime::Device device(driver, first().info());
    ASSERT_TRUE(runner.check_replayed(device, {}));
    const int64_t allocations = driver.shortage.asked;
    ASSERT_GE(allocations, 5);

    for (int64_t number = 0; number < allocations; ++number) {
        SCOPED_TRACE(number);
        device.trim();
        driver.shortage = {.refused = {number, number + 1}, .held = driver.shortage.held};
        EXPECT_TRUE(runner.check_replayed(device, {})) << "a second try would have succeeded";

        device.trim();
        driver.shortage = {.refused = {number, INT64_MAX}, .held = driver.shortage.held};
        EXPECT_THAT([&] { runner.check_replayed(device, {}); },
                    fails_with(ErrorCode::out_of_memory, first().info().key));
        device.trim();
        EXPECT_EQ(driver.shortage.held, 0);
        EXPECT_EQ(device.memory_stats().reserved, 0U);
    }
}

TEST_F(Programs, MemoryAndCompilesLevelOffOverEverNewShapes) {
    ir::Function source{.variable_count = 2, .inputs = {0}, .outputs = {1}};
    source.nodes.push_back({"scores", {0}, {1}, ir::Op{[](op::Builder&, CaseInputs in) {
                                return op::Values{op::softmax(op::matmul(in[0], op::transpose(in[0])), 1) + 1.0};
                            }}});
    exec::Executable executable(source, first(), {});
    std::vector<Shape> shapes;
    for (int64_t rows = 1; rows <= 10; ++rows) {
        for (int64_t columns = 1; columns <= 40; ++columns) shapes.push_back({rows, columns});
    }
    std::ranges::shuffle(shapes, std::mt19937(1));
    const auto run = [&](std::span<const Shape> some) {
        for (const Shape& shape : some) {
            const std::vector<std::byte> zeros(4 * shape.numel());
            exec::read_bytes(executable.run({StridedTensor::from_host(first(), DType::f32, shape, zeros)})[0]);
        }
    };
    first().trim();
    run(std::span(shapes).first(200));
    const std::uint64_t compiles = first().kernels().compiles();
    const MemoryStats halfway = first().memory_stats();
    run(std::span(shapes).subspan(200));
    EXPECT_EQ(first().kernels().compiles(), compiles);
    EXPECT_LE(first().memory_stats().reserved, halfway.reserved + (4 << 10));
}

TEST_F(Programs, TensorsMoveBetweenAnyTwoDevicesBlockingOrNot) {
    std::vector<std::byte> bytes(100'003);
    std::ranges::generate(bytes, [random = std::mt19937(1)]() mutable { return static_cast<std::byte>(random()); });
    runtime::Device& host = runtime::host_device();
    for (const bool blocking : {true, false}) {
        // Each source is dropped, and its memory used again, while the copy may still be on its way.
        StridedTensor tensor = StridedTensor::from_host(host, DType::u8, {std::ssize(bytes)}, bytes);
        for (runtime::Device* next : {&first(), &last(), &first(), &host}) {
            runtime::Device& previous = tensor.device();
            tensor = transfer(tensor, *next, blocking);
            StridedTensor::from_host(previous, DType::u8, tensor.shape(), std::vector<std::byte>(bytes.size()));
            EXPECT_EQ(&tensor.device(), next);
        }
        EXPECT_TRUE(exec::read_bytes(tensor) == bytes);
    }
}

}  // namespace
}  // namespace muster::testing

// What hal/driver.hpp promises, checked on the driver itself.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <thread>

#include "base/error.hpp"
#include "drivers/cpu/host_kernel.hpp"
#include "drivers/driver_under_test.hpp"
#include "hal/diagnosis.hpp"
#include "hal/launch.hpp"
#include "support/errors.hpp"

namespace muster::testing {
namespace {

using Numbers = std::vector<std::int32_t>;
using hal::Address;

constexpr int group_size = 32;

/// Each group reverses its numbers through shared memory, and adds a constant and, if it is there, a third array.
constexpr auto reverse_source = R"(
#ifdef __OPENCL_C_VERSION__
#define ENTRY __kernel
#define GLOBAL __global
#define SHARED __local
#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
#define ITEM get_local_id(0)
#define GROUP get_group_id(0)
#else
#define ENTRY extern "C" __global__
#define GLOBAL
#define SHARED __shared__
#define WAIT __syncthreads()
#define ITEM threadIdx.x
#define GROUP blockIdx.x
#endif
typedef struct { long addend; } Parameters;
ENTRY void reverse(GLOBAL char* from, long from_at, GLOBAL char* extra, long extra_at, GLOBAL char* to, long to_at,
                   Parameters p) {
    SHARED int tile[32];
    const int i = GROUP * 32 + ITEM;
    tile[ITEM] = ((GLOBAL int*)(from + from_at))[i];
    WAIT;
    ((GLOBAL int*)(to + to_at))[i] = tile[31 - ITEM] + (int)p.addend + (extra ? ((GLOBAL int*)(extra + extra_at))[i] : 0);
})";

constexpr auto reverse_glsl = R"(
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 32) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Numbers { int at[]; };
layout(binding = 0) uniform Launch { uvec2 from, extra, to; int addend; };
shared int tile[32];
void main() {
    const uint i = gl_GlobalInvocationID.x, item = gl_LocalInvocationID.x;
    tile[item] = Numbers(from).at[i];
    barrier();
    Numbers(to).at[i] = tile[31 - item] + addend + (extra != uvec2(0) ? Numbers(extra).at[i] : 0);
})";

Numbers counting(size_t count, int from = 0) {
    Numbers numbers(count);
    std::iota(numbers.begin(), numbers.end(), from);
    return numbers;
}

Numbers reversed(Numbers numbers, int addend) {
    for (auto group = numbers.begin(); group != numbers.end(); group += group_size)
        std::reverse(group, group + group_size);
    for (std::int32_t& number : numbers) number += addend;
    return numbers;
}

class Conformance : public DriverUnderTest {
protected:
    ~Conformance() override {
        queue->record()->wait();
        for (const auto& [buffer, bytes] : buffers) device->release(buffer, bytes);
    }

    Address allocate(size_t count) {
        buffers.emplace_back(device->allocate(4 * count), 4 * count);
        return {buffers.back().first};
    }

    Address upload(const Numbers& numbers) {
        const Address address = allocate(numbers.size());
        queue->upload(std::as_bytes(std::span(numbers)), address);
        return address;
    }

    static Numbers download(hal::Queue& from, Address address, size_t count) {
        Numbers numbers(count);
        from.download(address, std::as_writable_bytes(std::span(numbers)));
        return numbers;
    }

    std::shared_ptr<const hal::Kernel> kernel(int count, std::int64_t addend) {
        if (first().is_host()) {
            return std::make_shared<cpu::HostKernel>([=](cpu::Arguments arguments) {
                const auto* from = arguments.at<std::int32_t>(0);
                const auto* extra = arguments.at<std::int32_t>(1);
                const Numbers result = reversed({from, from + count}, static_cast<int>(addend));
                for (int i = 0; i < count; ++i) arguments.at<std::int32_t>(2)[i] = result[i] + (extra ? extra[i] : 0);
            });
        }
        // Compiled by one opening of the device and loaded by others, as the disk cache has it.
        const bool is_glsl = first().info().language == hal::Language::glsl;
        static const std::string binary = device->compile(is_glsl ? reverse_glsl : reverse_source, "reverse");
        if (!function) function = device->load(binary, "reverse");
        auto launch = std::make_shared<hal::Launch>();
        launch->function = function;
        launch->groups = count / group_size;
        launch->group_size = group_size;
        launch->parameters.resize(sizeof addend);
        std::memcpy(launch->parameters.data(), &addend, sizeof addend);
        return launch;
    }

    hal::Command command(int count, int addend, int from, int to) {
        const Range all{0, 4 * count};
        return {"reverse", kernel(count, addend), {{from, 0, all}, {}, {to, 0, all, true}}};
    }

    std::unique_ptr<hal::Device> device = first().driver().open(first().info());
    std::unique_ptr<hal::Queue> queue = device->create_queue();
    std::shared_ptr<const hal::Function> function;
    std::vector<std::pair<void*, size_t>> buffers;
};

TEST_F(Conformance, DescribesItsDevices) {
    const hal::DeviceInfo& info = last().info();
    EXPECT_EQ(first().driver().name(), family());
    EXPECT_EQ(info.key, last().is_host() ? "cpu" : fmt::format("{}:{}", family(), info.ordinal));
    EXPECT_THAT(info.name, ::testing::MatchesRegex("[^ ](.*[^ ])?"));
    EXPECT_GT(info.memory_bytes, 0U);
    EXPECT_TRUE(info.compute_units > 0 || (!info.compute_units && family() == "vulkan")) << "only it need not say";
    hal::Diagnosis diagnosis;
    first().driver().diagnose(diagnosis);
    EXPECT_EQ(diagnosis.problem, hal::Problem::none);
    if (first().is_host()) return;
    EXPECT_GE(info.limits.group_size, group_size);
    EXPECT_GE(info.limits.shared_bytes, 16 << 10);
    EXPECT_TRUE(first().driver().has_context(first().info()));
    if (family() == "vulkan") {
        EXPECT_THAT([&] { queue->native(); }, fails_with(ErrorCode::unsupported, "shares no handles"));
    } else {
        EXPECT_NE(queue->native().queue, nullptr);
    }
    EXPECT_NE(device->compiler_identity(), "");
}

TEST_F(Conformance, ExhaustionIsNullAndHarmless) {
    EXPECT_EQ(device->allocate(size_t{1} << 60), nullptr);
    EXPECT_EQ(download(*queue, upload(counting(5)), 5), counting(5));
}

TEST_F(Conformance, TransfersAnyStretchOfABuffer) {
    const Address address = upload(counting(10));
    queue->upload(std::as_bytes(std::span<const std::int32_t>(Numbers{-1, -2})), {address.buffer, 12});
    queue->upload({}, address);
    queue->download(address, {});
    EXPECT_EQ(download(*queue, {address.buffer, 8}, 4), (Numbers{2, -1, -2, 5}));
}

TEST_F(Conformance, UploadsLeaveTheHostsMemoryFreeAtOnce) {
    // More than any driver stages at a time, in pieces that fit no boundary.
    constexpr size_t piece = 1'234'567;
    constexpr int pieces = 9;
    const Address address = allocate(piece * pieces);
    Numbers numbers;
    for (int i = 0; i < pieces; ++i) {
        numbers.assign(piece, i + 1);
        queue->upload(std::as_bytes(std::span(numbers)), {address.buffer, static_cast<int64_t>(4 * piece * i)});
    }
    numbers = download(*queue, address, piece * pieces);
    for (int i = 0; i < pieces; ++i) {
        EXPECT_EQ(std::memcmp(&numbers[piece * i], Numbers(piece, i + 1).data(), 4 * piece), 0) << "piece " << i;
    }
}

TEST_F(Conformance, ADownloadThatWasStartedIsThereByTheNextEvent) {
    const std::array slots{upload(counting(64)), allocate(64)};
    queue->submit(std::array{command(64, 3, 0, 1)}, slots);
    Numbers numbers(64);
    queue->start_download(slots[1], std::as_writable_bytes(std::span(numbers)));
    const auto event = queue->record();
    while (!event->is_reached()) std::this_thread::yield();
    EXPECT_EQ(numbers, reversed(counting(64), 3));
}

TEST_F(Conformance, KernelsGetOffsetsAbsentBindingsAndParameters) {
    const std::array slots{Address{upload(counting(100)).buffer, 8}, upload(Numbers(70, 1000)),
                           upload(Numbers(70, -1))};
    const Range all{0, 256};
    const hal::Command with_extra{"reverse", kernel(64, 5), {{0, 12, all}, {1, 0, all}, {2, 4, all, true}}};
    queue->submit({&with_extra, 1}, slots);
    Numbers expected = reversed(counting(64, 5), 1005);
    expected.insert(expected.begin(), -1);
    expected.push_back(-1);
    EXPECT_EQ(download(*queue, slots[2], 66), expected);
}

TEST_F(Conformance, WorkRunsInOrderAndOutlivesItsCommands) {
    const std::array slots{upload(counting(96)), allocate(96)};
    for (int round = 0; round < 10; ++round)
        queue->submit(std::array{command(96, 1, 0, 1), command(96, 2, 1, 0)}, slots);
    function.reset();
    EXPECT_EQ(download(*queue, slots[0], 96), counting(96, 30));
}

TEST_F(Conformance, EventsOrderQueuesAndTellTheTime) {
    const auto other = device->create_queue();
    const std::array slots{upload(counting(2048)), allocate(2048), allocate(2048)};
    const hal::Command first_step = command(2048, 1, 0, 1);
    const auto start = queue->record();
    queue->submit({&first_step, 1}, slots);
    const auto end = queue->record();
    other->wait_for(*end);
    other->wait_for(*runtime::host_device().queue().record());
    other->submit(std::array{command(2048, 1, 1, 2)}, slots);
    EXPECT_EQ(download(*other, slots[2], 2048), counting(2048, 2));
    EXPECT_TRUE(start->is_reached() && end->is_reached());
    EXPECT_GT(end->elapsed_since(*start).count(), 0);
}

TEST_F(Conformance, ThreadsShareAQueueAndAFunction) {
    std::vector<std::jthread> threads;
    for (int number = 0; number < 6; ++number) {
        threads.emplace_back(
            [this, number, slots = std::array{allocate(32), allocate(32)}, step = command(32, number, 0, 1)] {
                for (int round = 0; round < 20; ++round) {
                    const Numbers numbers = counting(32, round);
                    queue->upload(std::as_bytes(std::span(numbers)), slots[0]);
                    queue->submit({&step, 1}, slots);
                    EXPECT_EQ(download(*queue, slots[1], 32), reversed(numbers, number));
                }
            });
    }
}

TEST_F(Conformance, CopiesWithinADeviceOrSaysThatItCannot) {
    const Address from = upload(counting(8));
    const Address to = upload(Numbers(4, -1));
    const bool did_copy = queue->copy_from(*device, {from.buffer, 20}, {to.buffer, 4}, 8);
    EXPECT_TRUE(did_copy || first().is_host());
    EXPECT_EQ(download(*queue, to, 4), did_copy ? (Numbers{-1, 5, 6, -1}) : Numbers(4, -1));
}

TEST_F(Conformance, BadSourceAndBadBinariesAreErrorsThatLeaveItUsable) {
    if (!first().is_host()) {
        EXPECT_THAT([&] { device->compile("void x() { no_such_type y; }", "x"); },
                    fails_with(ErrorCode::device_error, "no_such_type"));
        EXPECT_THAT([&] { device->load(std::string(200, '?'), "x"); }, fails_with(ErrorCode::device_error, ""));
    }
    const std::array slots{upload(counting(32)), allocate(32)};
    queue->submit(std::array{command(32, 0, 0, 1)}, slots);
    EXPECT_EQ(download(*queue, slots[1], 32), reversed(counting(32), 0));
}

}  // namespace
}  // namespace muster::testing

#include "support/guarded_device.hpp"

#include <gtest/gtest-spi.h>

#include "drivers/cpu/host_kernel.hpp"
#include "exec/replay.hpp"

namespace muster::testing {
namespace {

TEST(GuardedDevice, CatchesAWriteJustBeyondTheResult) {
    const auto source = StridedTensor::empty(guarded_device(), DType::f32, {3});
    const auto result = StridedTensor::empty(guarded_device(), DType::f32, {3});
    const auto kernel =
        std::make_shared<cpu::HostKernel>([](cpu::Arguments arguments) { ++arguments.at<std::uint32_t>(1)[3]; });
    EXPECT_NONFATAL_FAILURE(exec::run_now("clumsy", kernel, source, result), "clumsy wrote out of bounds");
}

}  // namespace
}  // namespace muster::testing

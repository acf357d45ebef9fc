#include <gtest/gtest.h>

#include <cstddef>
#include <cstdlib>
#include <type_traits>

#include "drivers/cuda_like/telemetry/nvml_api.hpp"

#if __has_include(<nvml.h>)
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace muster::cuda_like {
namespace {

/// The type that stands for one of nvml.h's in our declarations.
template <class T>
struct Ours : std::conditional<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T> {};
template <>
struct Ours<nvmlDevice_t> : std::type_identity<nvml::Handle> {};
template <>
struct Ours<nvmlDevice_t*> : std::type_identity<nvml::Handle*> {};
template <>
struct Ours<nvmlMemory_t*> : std::type_identity<nvml::Memory*> {};
template <>
struct Ours<nvmlUtilization_t*> : std::type_identity<nvml::Utilization*> {};
template <class Result, class... Parameters>
struct Ours<Result (*)(Parameters...)>
    : std::type_identity<typename Ours<Result>::type (*)(typename Ours<Parameters>::type...)> {};

TEST(NvmlDeclarations, MatchTheVendorsHeader) {
#define COMPARE(member, symbol, ...) \
    EXPECT_TRUE((std::is_same_v<Ours<decltype(&symbol)>::type, decltype(nvml::Api::member)>)) << #symbol;
    MUSTER_NVML_FUNCTIONS(COMPARE)

    EXPECT_EQ(sizeof(nvml::Memory), sizeof(nvmlMemory_t));
    EXPECT_EQ(offsetof(nvml::Memory, total), offsetof(nvmlMemory_t, total));
    EXPECT_EQ(offsetof(nvml::Memory, free), offsetof(nvmlMemory_t, free));
    EXPECT_EQ(sizeof(nvml::Utilization), sizeof(nvmlUtilization_t));
    EXPECT_EQ(offsetof(nvml::Utilization, gpu), offsetof(nvmlUtilization_t, gpu));
    EXPECT_EQ(nvml::success, NVML_SUCCESS);
    EXPECT_EQ(nvml::gpu_temperature, NVML_TEMPERATURE_GPU);
    EXPECT_EQ(nvml::multiprocessor_clock, NVML_CLOCK_SM);
    EXPECT_EQ(nvml::uuid_buffer_size, unsigned{NVML_DEVICE_UUID_V2_BUFFER_SIZE});
}

}  // namespace
}  // namespace muster::cuda_like
#else
TEST(NvmlDeclarations, MatchTheVendorsHeader) {
    constexpr auto advice = "set MUSTER_NVML_INCLUDE_DIR to the folder of nvml.h";
    ASSERT_EQ(std::getenv("MUSTER_REQUIRE_TOOLKITS"), nullptr) << advice;
    GTEST_SKIP() << advice;
}
#endif

// The driver's own declarations against the Khronos headers.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdlib>

#include "drivers/opencl/api.hpp"

#if __has_include(<CL/cl_ext.h>)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <CL/cl_icd.h>
#endif

namespace muster::opencl {
namespace {

TEST(OpenClDeclarations, MatchTheHeaders) {
#ifdef CL_TARGET_OPENCL_VERSION
#define MUSTER_COMPARE(name, place, ...)                                              \
    EXPECT_TRUE((std::is_same_v<decltype(Api::name), decltype(&cl##name)>)) << #name; \
    EXPECT_EQ((place) * sizeof(void*), offsetof(cl_icd_dispatch, cl##name)) << #name;
    MUSTER_OPENCL_FUNCTIONS(MUSTER_COMPARE)
#undef MUSTER_COMPARE
#define MUSTER_COMPARE(name, value) EXPECT_EQ(int64_t{name}, int64_t{CL_##name}) << #name;
    MUSTER_OPENCL_STATUSES(MUSTER_COMPARE)
    MUSTER_OPENCL_CONSTANTS(MUSTER_COMPARE)
#else
    ASSERT_EQ(std::getenv("MUSTER_REQUIRE_TOOLKITS"), nullptr) << "opencl-c-headers is not installed";
    GTEST_SKIP() << "opencl-c-headers is not installed";
#endif
}

}  // namespace
}  // namespace muster::opencl

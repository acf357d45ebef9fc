// Apart from cuda_headers_test.cpp, because these structs need the driver's header in its ordinary form.

#include "cuda_toolkits/toolkits.hpp"

#if __has_include(<cupti.h>)

#include <cupti.h>

#include "drivers/cuda_like/graphs/cupti.hpp"

namespace muster::cuda_like {
namespace {

template <class Theirs>
void expect_same_beginning() {
    EXPECT_SAME_FIELD(cupti::Instantiation, executable, Theirs, phGraphExec);
    EXPECT_SAME_FIELD(cupti::Instantiation, graph, Theirs, hGraph);
}

TEST(CudaHeaders, BeginTheParametersOfCallsOnGraphsAsMusterExpects) {
    expect_same_beginning<cuGraphInstantiate_params>();
    expect_same_beginning<cuGraphInstantiate_v2_params>();
    expect_same_beginning<cuGraphInstantiateWithFlags_params>();
    expect_same_beginning<cuGraphInstantiateWithParams_params>();
    expect_same_beginning<cuGraphInstantiateWithParams_ptsz_params>();
    EXPECT_EQ(offsetof(cuGraphLaunch_params, hGraph), 0);
    EXPECT_EQ(offsetof(cuGraphLaunch_ptsz_params, hGraphExec), 0);
    EXPECT_EQ(offsetof(cuGraphExecDestroy_params, hGraphExec), 0);
}

}  // namespace
}  // namespace muster::cuda_like

#endif

#pragma once

#include <gtest/gtest.h>

#include "selftest/case_runner.hpp"

namespace muster::testing {

using namespace selftest;

/// The self-test's runner, with results that GoogleTest prints.
class CaseRunner : public selftest::CaseRunner {
public:
    using selftest::CaseRunner::CaseRunner;

    ::testing::AssertionResult check_eager(runtime::Device& device, Inputs layouts) const {
        return verdict(eager_mismatch(device, layouts));
    }

    ::testing::AssertionResult check_replayed(runtime::Device& device, const op::PlanOptions& options) const {
        return verdict(replayed_mismatch(device, options));
    }

private:
    static ::testing::AssertionResult verdict(const Mismatch& mismatch) {
        return mismatch ? ::testing::AssertionFailure() << *mismatch : ::testing::AssertionSuccess();
    }
};

}  // namespace muster::testing

#pragma once

#include <optional>
#include <string>

#include "exec/executable.hpp"
#include "ops/array.hpp"
#include "selftest/op_case.hpp"

namespace muster::selftest {

/// A case with its inputs drawn, and its result computed by the primitives' references, without any pass.
class CaseRunner {
public:
    explicit CaseRunner(OpCase op_case);

    enum class Inputs : std::uint8_t { contiguous, strided };

    /// How the result differs from the reference, if it does.
    using Mismatch = std::optional<std::string>;

    const op::Array& expected() const { return expected_; }

    Mismatch eager_mismatch(runtime::Device& device, Inputs layouts) const;

    /// As a model whose weights are constants, run twice.
    Mismatch replayed_mismatch(runtime::Device& device, op::PlanOptions options) const;

    /// That model's commands, and their names.
    std::vector<hal::Command> commands(const op::PlanOptions& options = {}) const;
    std::vector<std::string> command_names(const op::PlanOptions& options = {}) const;

private:
    ir::Function function() const;
    std::vector<StridedTensor> model_inputs(runtime::Device& device) const;
    Mismatch compare(const StridedTensor& result) const;

    OpCase case_;
    std::vector<op::Array> inputs_;
    op::Array expected_;
};

}  // namespace muster::selftest

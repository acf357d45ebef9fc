#pragma once

// Bad indices and the like on a device, where kernels cannot throw.

#include <atomic>
#include <string>
#include <vector>

#include "plan/program.hpp"

namespace muster::exec {

/// The records in which one replay's kernels report them. It may outlive the program.
class Faults final : public PendingCheck {
public:
    /// Clears the records, in the queue's order.
    Faults(const plan::Program& program, hal::Queue& queue);

    hal::Address address() const { return {records_.buffer()}; }

    /// Throws the earliest command's fault.
    void make() override;

private:
    hal::Queue& queue_;
    std::vector<std::string> origins_;  // of each record's command
    Storage records_;
    std::atomic<bool> is_clean_ = false;
};

/// After a replay: its results depend on whatever its inputs do, and on `own` if that is given. Where they cannot carry
/// those checks, this makes them.
void pass_on_checks(const plan::Program& program, plan::Inputs inputs, std::shared_ptr<PendingCheck> own,
                    std::span<const StridedTensor> results);

}  // namespace muster::exec

#include "exec/faults.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "exec/replay.hpp"
#include "kernels/gpu/planners.hpp"

namespace muster::exec {
namespace {

/// A loop that feeds its results back and never reads them would collect a check, and a block of memory, in each round.
constexpr size_t most_pending_checks = 64;

}  // namespace

Faults::Faults(const Program& program, hal::Queue& queue)
    : queue_(queue), records_(*program.device, program.fallible_commands.size() * sizeof(gpu::FaultRecord), queue) {
    for (const int command : program.fallible_commands) {
        const auto& origins = program.commands[command].origins;
        origins_.push_back(origins.empty() ? "" : origins.front());
    }
    const std::vector<gpu::FaultRecord> zeros(origins_.size());
    queue.upload(std::as_bytes(std::span(zeros)), address());
}

void Faults::make() {
    if (is_clean_) return;
    std::vector<gpu::FaultRecord> records(origins_.size());
    finish_unless_cancelled(records_.device(), queue_);
    queue_.download(address(), std::as_writable_bytes(std::span(records)));
    for (size_t i = 0; i < records.size(); ++i) {
        try {
            if (records[i] != gpu::FaultRecord{}) gpu::throw_fault(records[i]);
        } catch (const Error& error) {
            if (origins_[i].empty()) throw;
            rethrow_with("[" + origins_[i] + "]", error);
        }
    }
    is_clean_ = true;
}

void pass_on_checks(const Program& program, Inputs inputs, std::shared_ptr<PendingCheck> own,
                    std::span<const StridedTensor> results) {
    PendingChecks checks;
    for (const StridedTensor* input : inputs) {
        if (input != nullptr) input->storage->add_pending_checks_to(checks);
    }
    if (own) checks.push_back(std::move(own));

    const auto is_seen_by_others = [](const StridedTensor& result) { return result.storage->is_seen_by_others(); };
    const bool writes_inputs = !program.barriers.empty();
    if (writes_inputs || checks.size() > most_pending_checks || std::ranges::any_of(results, is_seen_by_others)) {
        for (const auto& check : checks) check->make();
        checks.clear();
    }
    for (const StridedTensor& result : results) {
        PendingChecks all = checks;
        // A destination may be part of a larger tensor, whose other contents stay as doubtful as they were.
        const bool is_whole = op::Type{result.dtype, result.shape()}.bytes() == result.storage->bytes();
        if (!is_whole) result.storage->add_pending_checks_to(all);
        const bool is_full = all.size() > most_pending_checks;
        result.storage->set_pending_checks(std::move(all));
        if (is_full) result.storage->before_reading();
    }
}

}  // namespace muster::exec

#pragma once

#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <vector>
#include "schedule/analysis.hpp"
#include "schedule/calibrations.hpp"
#include "schedule/chooser.hpp"
#include "schedule/job.hpp"

namespace muster::schedule {

/// One device's part in one run.
struct Assignment {
    size_t member = 0;
    Participant participant;
    Candidate candidate;
    bool is_warm = false;  ///< it has run the model before, and so has compiled the kernels

    // What came of it.
    bool has_worked = false;
    int64_t rows = 0;
    double seconds = 0;
    bool has_run_out = false;  ///< of memory, so that its capacity was lowered
    bool is_retired = false;
};

struct Placement {
    std::vector<Assignment> assignments;  ///< those that were not chosen stand by
    Choice choice;
    bool is_calibrated = false;            ///< otherwise the assignments' throughputs and times mean nothing
    int64_t overlap_capacity = INT64_MAX;  ///< chunks no larger let a lone accelerator's transfers overlap its compute

    bool is_split() const { return choice.candidates.size() > 1; }
};

/// A model's replicas, and what its runs have shown of their devices. Safe to call from any thread.
class Replicas {
public:
    /// `is_named` is false for "auto". The calibrations must outlive it.
    Replicas(const std::shared_ptr<const ir::Function>& function, const std::vector<runtime::Device*>& devices,
             bool is_named, const op::PlanOptions& options, Calibrations& calibrations);

    size_t size() const { return members_.size(); }
    Replica& replica(size_t member) { return members_[member].replica; }

    /// Chooses the devices for a run. `notes` gets why any cannot be used, and why a batch must run whole. `inputs` are
    /// null when preparing for runs to come: their data is then taken to be on the host, and a start to be worth it.
    Placement place(const Analysis& analysis, const Tensors* inputs, std::vector<std::string>& notes);

    /// Says that a device holds the weights, though it has not run yet.
    void note_prepared(size_t member);

    /// Leaves a device out of all later runs, with this note.
    void exclude(size_t member, std::string note);

    /// After a run that succeeded.
    void learn(const Analysis& analysis, const Placement& placement, double seconds);

private:
    struct Experience {
        std::optional<ThroughputEstimate> throughput;  // by floating-point operations
        int runs_sat_out = 0;
        double chunk_bytes = std::numeric_limits<double>::infinity();  // the most since it ran out of memory
        bool has_weights = false;
        bool has_worked = false;
        int failed_calibrations = 0;
        std::string exclusion;
    };

    struct Member {
        Member(std::shared_ptr<const ir::Function> function, runtime::Device& device, const op::PlanOptions& options)
            : replica(std::move(function), device, options) {}

        Replica replica;
        Experience experience;  // guarded by the mutex
    };

    Experience experience_of(size_t member);
    std::vector<Assignment> usable_assignments(const Analysis& analysis, std::vector<std::string>& notes);
    bool is_worth_calibrating(const Analysis& analysis, const std::vector<Assignment>& assignments);
    bool calibrate(std::vector<Assignment>& assignments, DType dtype, std::vector<std::string>& notes);
    void predict(Assignment& assignment, const Analysis& analysis, const Tensors* inputs);
    Choice choose(const Analysis& analysis, std::vector<Assignment>& assignments, std::vector<std::string>& notes);

    std::deque<Member> members_;
    bool is_named_;
    double host_fraction_;  // of the cores that the host was measured with
    Calibrations& calibrations_;

    ForkSafeMutex mutex_{LockRank::leaf};
    Chooser chooser_;
    double uncalibrated_seconds_ = 0;
};

/// What a report counts for a whole run. Without a batch axis it is one row, unless the first input is empty.
int64_t row_count(const Tensors& inputs, const std::optional<Rows>& rows);

/// Carries out a placement, and leaves in its assignments what each device did. `notes` gets the failures that were
/// recovered from. If there is no recovering, it throws the cause.
Tensors carry_out(Placement& placement, Replicas& replicas, const Analysis& analysis, const Tensors& inputs,
                  const Delivery& delivery, std::vector<std::string>& notes);

}  // namespace muster::schedule

#include "schedule/replicas.hpp"

#include <algorithm>
#include <mutex>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "runtime/registry.hpp"
#include "runtime/run_limit.hpp"
#include "schedule/dispatch.hpp"

namespace muster::schedule {
namespace {

/// Ends the job of a whole batch, so that the batch can be run in parts.
struct NeedsSmallerChunks {};

/// An error that retires one device, though its code alone would fail the job.
struct Unfit : Error {
    explicit Unfit(const Error& cause) : Error(cause) {}
};

class Run {
public:
    Run(Placement& placement, Replicas& replicas, const Analysis& analysis, const Tensors& inputs,
        const Delivery& delivery)
        : placement_(placement), replicas_(replicas), analysis_(analysis), inputs_(inputs), delivery_(delivery) {}

    Tensors operator()() {
        const std::optional<Rows>& rows = analysis_.rows();
        Participant& first = placement_.assignments[placement_.choice.candidates.front()].participant;
        const int64_t capacity = std::min(first.capacity, delivery_.to_host ? placement_.overlap_capacity : INT64_MAX);
        if (placement_.is_split() || (rows && rows->is_resized()) || (capacity < analysis_.items() && can_split())) {
            first.capacity = capacity;
            return in_parts();
        }
        try {
            return whole();
        } catch (const NeedsSmallerChunks&) {
            return in_parts();
        }
    }

    const std::vector<std::string>& notes() const { return notes_; }

private:
    using Work = FunctionRef<int64_t(Replica&, Range items)>;  // gives the rows that it delivered

    bool can_split() const { return analysis_.items() > 1 && !analysis_.obstacle(); }

    Tensors whole() {
        Tensors outputs;
        const auto work = [&](Replica& replica, Range) {
            try {
                outputs = replica.run(inputs_, {delivery_.destinations});
                if (delivery_.to_host) std::ranges::transform(outputs, outputs.begin(), brought_back);
            } catch (const Error& error) {
                outputs.clear();
                if (error.code() == ErrorCode::out_of_memory && can_split()) throw NeedsSmallerChunks();
                throw;
            }
            return row_count(inputs_, analysis_.rows());
        };
        const auto on_caller = [](Participant& participant) {
            participant.runs_on_caller = true;
            participant.depth = 1;
        };
        do_job({.items = {0, 1}, .item_work = analysis_.workload().flops}, work, on_caller);
        return outputs;
    }

    Tensors in_parts() {
        const Rows& rows = analysis_.rows().value();
        Batch batch(inputs_, rows);
        const auto work = [&](Replica& replica, Range items) {
            const Range all{items.begin * rows.per_item(), std::min(items.end * rows.per_item(), rows.count)};
            for (int64_t next = all.begin; next < all.end;) {
                const Range part{next, std::min(next + rows.fixed.value_or(all.size()), all.end)};
                const int64_t size = analysis_.run_size(part.size());
                batch.deliver(part, size, replica.run(batch.cut(part, size)));
                next = part.end;
            }
            return all.size();
        };
        Job job{.items = {0, rows.items()},
                .item_work = analysis_.workload().flops / static_cast<double>(rows.items()),
                .rounds_sizes = !rows.fixed};

        // Placing weights and compiling would pass for slowness, so a first item on each device goes untimed.
        const auto is_cold = [&](size_t index) { return !placement_.assignments[index].is_warm; };
        if (placement_.is_split() && std::ranges::any_of(placement_.choice.candidates, is_cold)) {
            Job start = job;
            job.items.begin = start.items.end = std::ssize(placement_.choice.candidates);
            const std::vector<Assignment> before = placement_.assignments;
            do_job(start, work, [](Participant& participant) {
                if (participant.role == Role::optional) participant.role = Role::guaranteed;
            });
            for (size_t i = 0; i < before.size(); ++i)
                placement_.assignments[i].participant.throughput = before[i].participant.throughput;
        }
        if (job.items.size() > 0) do_job(job, work, [](Participant&) {});
        return batch.outputs();
    }

    static StridedTensor brought_back(const StridedTensor& output) {
        if (is_the_host(output.device())) return output;
        StridedTensor copy = StridedTensor::empty(runtime::host_device(), output.dtype, output.shape());
        download(output, {copy.host_data(), op::Type{copy.dtype, copy.shape()}.bytes()});
        return copy;
    }

    /// Dispatches the job to the assignments that are not retired, each as `adjust` leaves a copy of it.
    void do_job(Job job, Work work, FunctionRef<void(Participant&)> adjust) {
        std::vector<Assignment*> assignments;
        const bool has_lost_one = std::ranges::any_of(placement_.assignments, &Assignment::is_retired);
        for (Assignment& assignment : placement_.assignments) {
            if (assignment.is_retired) continue;
            assignments.push_back(&assignment);
            Participant& participant = job.participants.emplace_back(assignment.participant);
            if (has_lost_one && participant.role == Role::standby) participant.role = Role::optional;
            adjust(participant);
        }
        job.throughputs_are_relative = !placement_.is_calibrated;

        Callbacks callbacks;
        callbacks.post = [&](size_t index, Turn turn) { post_turn(device_of(*assignments[index]), std::move(turn)); };
        callbacks.run = [&](size_t index, Range items) { run_on(*assignments[index], work, items); };
        callbacks.trim = [&](size_t index) { device_of(*assignments[index]).trim(); };
        callbacks.classify = classify_run;
        callbacks.while_waiting = check_cancelled;
        const Outcome outcome = dispatch(std::move(job), callbacks);

        for (size_t i = 0; i < assignments.size(); ++i) {
            const Share& share = outcome.shares[i];
            Assignment& assignment = *assignments[i];
            assignment.seconds += share.seconds;
            assignment.is_retired = share.is_retired;
            assignment.has_run_out |= share.capacity < assignment.participant.capacity;
            assignment.participant.capacity = share.capacity;
            assignment.participant.throughput = share.throughput;
        }
        notes_.insert(notes_.end(), outcome.notes.begin(), outcome.notes.end());
        if (outcome.error) throw_cause(outcome.error);
    }

    runtime::Device& device_of(const Assignment& assignment) const {
        return replicas_.replica(assignment.member).device();
    }

    void run_on(Assignment& assignment, Work work, Range items) {
        const runtime::RunLimit limit(limit_);
        const Cancellation::Adopted cancellation(cancellation_);
        try {
            const int64_t rows = work(replicas_.replica(assignment.member), items);
            const std::scoped_lock lock(counting_);
            assignment.rows += rows;
            assignment.has_worked = true;
        } catch (const Error& error) {
            // What an accelerator lacks or gets wrong says nothing about the other devices.
            const bool is_unsupported = error.code() == ErrorCode::unsupported;
            if (assignment.candidate.is_host || (!is_unsupported && error.code() != ErrorCode::internal)) throw;
            if (is_unsupported)
                replicas_.exclude(assignment.member,
                                  fmt::format("{} went unused: {}", assignment.participant.key, error.what()));
            throw Unfit(error);
        }
    }

    static Failure classify_run(const std::exception_ptr& error) {
        try {
            std::rethrow_exception(error);
        } catch (const Unfit&) {
            return Failure::device;
        } catch (...) {
            return classify(error);
        }
    }

    [[noreturn]] void throw_cause(const std::exception_ptr& cause) const {
        try {
            std::rethrow_exception(cause);
        } catch (const Error& error) {
            if (std::ranges::count_if(placement_.assignments, &Assignment::is_retired) < 2 ||
                classify_run(cause) == Failure::fatal)
                throw;
            std::string story;
            for (const std::string& note : notes_) story += (story.empty() ? "" : "; ") + note;
            fail(error.code(), "no device could finish the batch: {}", story);
        }
    }

    Placement& placement_;
    Replicas& replicas_;
    const Analysis& analysis_;
    const Tensors& inputs_;
    const Delivery& delivery_;
    // The caller's hold for each chunk.
    std::optional<runtime::RunLimit::Terms> limit_ = runtime::RunLimit::current();
    Cancellation* cancellation_ = Cancellation::current();
    std::mutex counting_;
    std::vector<std::string> notes_;
};

}  // namespace

int64_t row_count(const Tensors& inputs, const std::optional<Rows>& rows) {
    if (rows) return rows->count;
    return inputs.empty() || inputs[0].shape().empty() ? 1 : inputs[0].shape()[0];
}

Tensors carry_out(Placement& placement, Replicas& replicas, const Analysis& analysis, const Tensors& inputs,
                  const Delivery& delivery, std::vector<std::string>& notes) {
    Run run(placement, replicas, analysis, inputs, delivery);
    Tensors outputs = run();
    notes.insert(notes.end(), run.notes().begin(), run.notes().end());
    return outputs;
}

}  // namespace muster::schedule

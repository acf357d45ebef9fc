#pragma once

#include <atomic>

#include "tasks/first_state.hpp"

namespace muster::tasks {

/// A model on one device, with an arena of its own, and outputs that feed inputs of the next run. The state changes
/// only once a run has succeeded.
class Session {
public:
    /// `state` maps outputs to inputs. Without it, present* goes to past*.
    Session(std::shared_ptr<LoadedModel> model, runtime::Device& device,
            const std::optional<std::map<std::string, std::string>>& state);

    const LoadedModel& model() const { return *model_; }
    runtime::Device& device() const { return executable_.device(); }
    std::map<std::string, std::string> state_names() const;

    /// By output. One that is state, and not in `out`, is left out.
    std::vector<std::optional<ir::Object>> run(Request request);

    void reset();

private:
    static constexpr int idle = -1;

    struct State : StateLink {
        ir::Object value;  ///< nothing before the first run
    };

    class Turn;

    void add_state(std::string_view output, std::string_view input);
    ir::Objects call(ir::Objects& inputs, std::span<const StridedTensor> destinations, bool defers_faults);

    std::shared_ptr<LoadedModel> model_;
    exec::Executable& executable_;
    std::vector<State> states_;
    std::vector<bool> is_state_;  // by input
    exec::Arena arena_;
    std::atomic<int> busy_at_depth_ = idle;  // of forks
};

}  // namespace muster::tasks

#pragma once

#include <map>
#include <unordered_map>

#include "onnx/import.hpp"
#include "runtime/registry.hpp"
#include "runtime/run_limit.hpp"
#include "schedule/runner.hpp"
#include "tasks/decoder.hpp"

namespace muster::tasks {

/// What a caller asks of one run. The names are the caller's to keep alive.
struct Request {
    std::vector<std::pair<std::string_view, ir::Object>> inputs;
    std::vector<std::pair<std::string_view, StridedTensor>> out;
    bool to_host = true;
};

/// What muster::Model and its sessions share: it checks and coerces inputs, chooses where they run, and delivers the
/// outputs. Safe to call from any thread.
class LoadedModel {
public:
    /// The calibrations must outlive it.
    LoadedModel(onnx::Imported model, const ModelOptions& options, schedule::Calibrations& calibrations);

    /// The outputs in the model's order.
    ir::Objects run(Request request, RunReport& report);

    void warm(const std::map<std::string, Shape>& shapes);
    BatchSplit check_split(const std::map<std::string, Shape>& shapes, int64_t rows_at_a_time) const;

    /// For work that is not scheduled run by run.
    runtime::Device& preferred_device();

    /// Any device may be asked for. It is the same each time, so that sessions and runs share their weights.
    exec::Executable& executable_on(runtime::Device& device);

    // The parts of a run on one device.

    /// The function's inputs, coerced, with nothing for those not given. Only those marked in `is_state` may be
    /// missing, beside the optional and the overridable ones.
    ir::Objects bind_inputs(Request& request, const std::vector<bool>& is_state, std::vector<std::string>& notes) const;

    /// For each output, the tensor of `out` that is to take it, if any. Call it before `bind_inputs` takes the inputs.
    std::vector<StridedTensor> bind_outputs(const Request& request) const;

    /// Moves the inputs to the executable's device, and runs it there.
    ir::Objects call(exec::Executable& executable, ir::Objects& arguments, const exec::Bindings& bindings,
                     const CacheUse& use) const;

    /// Puts each output into its destination or, with `to_host`, on the host.
    void deliver(ir::Objects& results, std::span<const StridedTensor> destinations, bool to_host) const;

    /// The position among the function's inputs, and what is declared there.
    std::optional<size_t> find_input(std::string_view name) const;
    const ValueInfo& input_at(size_t position) const;
    size_t find_output(std::string_view name) const;

    const runtime::Selection selection;
    const ModelHeader header;
    const std::vector<ValueInfo> inputs;
    const std::vector<ValueInfo> overridable;
    const std::vector<ValueInfo> outputs;
    const std::vector<ScoreKind> score_kinds;
    const DecoderPorts ports;

private:
    /// Takes the inputs as they were given.
    ir::Objects run_scheduled(const ir::Objects& given, const schedule::Delivery& delivery, RunReport& report);

    /// The card on which a run whose results stay there needs no scheduling: the only device, or else the one that has
    /// the inputs. Null if there is none.
    runtime::Device* obvious_card(std::span<const StridedTensor> tensors) const;

    /// Whether a run is one of a decoder's steps, which are better off on one device than scheduled.
    bool is_decoding(const ir::Objects& given) const;

    ir::Objects arrange(Request& request, const std::vector<bool>& is_state) const;
    std::optional<schedule::Rows> rows_of(const std::vector<op::Type>& given, const std::vector<op::Type>& fitted);

    std::unordered_map<std::string, std::optional<size_t>> positions_;  // nothing for an input that was pruned
    bool has_only_tensors_;
    runtime::RunLimit::Terms limit_;  // before any inputs
    op::PlanOptions options_;
    schedule::Calibrations& calibrations_;
    std::shared_ptr<const ir::Function> function_;
    schedule::Runner runner_;

    ForkSafeMutex mutex_{LockRank::scheduling};
    std::map<const runtime::Device*, exec::Executable> others_;  // on devices that only sessions use
    std::unique_ptr<Decoder> decoder_;                           // if it has caches
};

}  // namespace muster::tasks

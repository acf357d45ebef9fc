#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "muster/batch_split.hpp"
#include "muster/cancel.hpp"
#include "muster/export.h"
#include "muster/precision.hpp"
#include "muster/tensor.hpp"
#include "muster/value_info.hpp"

namespace muster {

using NamedTensors = std::map<std::string, Tensor>;

/// An empty optional, a tensor or a sequence.
using ModelValue = std::variant<std::monostate, Tensor, std::vector<Tensor>>;
using NamedValues = std::map<std::string, ModelValue>;

struct ModelOptions {
    std::string devices = "auto";  ///< device keys joined by commas, or "auto"
    std::optional<int> threads;    ///< the most threads one run may use; by default all of the compute pool
    Precision precision = Precision::standard;

    /// Any values of the graph, by their names, their nodes' or shell patterns for either; the rest is pruned. By
    /// default the model's outputs.
    std::vector<std::string> outputs;

    /// "cls" or "mean" turns each output of [rows, tokens, features] into one vector a row, leaving out padding. Where
    /// the model does not show its mask, say which tokens count: "mean:valid=1", "cls:ids!=0" or "mean:all".
    std::string pool;
    bool normalize = false;  ///< scales the vectors of each float output to length 1

    /// A folder for the CPU's packed weights, which is made if need be. Later processes start sooner, and all of them
    /// share one copy in memory. Without it, weights are never written anywhere.
    std::filesystem::path cache;
};

struct RunOptions {
    /// Tensors that take some or all of the outputs, and are returned. They may be on any device, and must overlap no
    /// input. A run that fails may have written to them.
    NamedTensors out;

    bool to_host = true;  ///< otherwise the other outputs stay on the device that ran, if only one did

    // As in StopOptions.
    std::optional<double> timeout;
    std::optional<CancelToken> cancel;
    std::function<bool()> should_stop;
};

struct SessionOptions {
    /// By default the first of the model's devices; with "auto", the fastest if the model is large and else the CPU.
    std::optional<Device> device;

    /// The input that each of these outputs feeds in the next run. By default present* feeds past*.
    std::optional<std::map<std::string, std::string>> state;
};

/// A model on one device, with memory of its own for intermediates, and state that stays there from run to run. It
/// shares the model's weights. Copies share one session, which is for one thread at a time.
class MUSTER_API Session {
public:
    /// As the model's. State is left out of the results, unless `out` asks for it. A state input that is given replaces
    /// the state; one that never was starts empty, or as zeros. An empty output keeps the old state, and so does a run
    /// that fails or is stopped.
    NamedTensors run(const NamedTensors& inputs, const RunOptions& options = {}) const;
    NamedValues run_values(const NamedValues& inputs, const RunOptions& options = {}) const;

    /// Forgets the state.
    void reset() const;

    Device device() const;

    /// As in SessionOptions.
    std::map<std::string, std::string> state() const;

private:
    friend class Model;

    struct State;
    explicit Session(std::shared_ptr<State> state);

    std::shared_ptr<State> state_;
};

/// What the numbers of an output are, if they are taken as the scores of classes.
enum class ScoreKind : std::uint8_t { logits, probabilities, log_probabilities };

/// What one run did.
struct RunReport {
    struct DeviceShare {
        std::string key;
        std::int64_t items = 0;  ///< rows of the batch
        double seconds = 0;      ///< that it was busy with them
    };

    double seconds = 0;
    std::vector<DeviceShare> devices;  ///< those that delivered rows
    std::vector<std::string> skipped;  ///< files that were left out
    std::vector<std::string> notes;    ///< inputs that were coerced, devices that failed or went unused
    std::vector<std::string> remarks;  ///< routine reasons for an unused device: it would not help, or has no driver
};

/// What a model file says about itself. Text that it leaves out is empty.
struct ModelHeader {
    std::string producer;
    std::string domain;
    std::string description;
    std::optional<std::int64_t> version;
    std::string graph_name;
    std::string graph_description;
    std::map<std::string, std::string> metadata;  ///< its metadata_props, such as a vocabulary or the names of classes
};

/// An ONNX model, ready to run. Copies share one model; concurrent runs share its weights.
class MUSTER_API Model {
public:
    /// Weights are read when a run first needs them. If the file has been rewritten by then, that run throws.
    explicit Model(const std::filesystem::path& path, const ModelOptions& options = {});

    /// Copies a serialised model, which cannot have external data.
    explicit Model(std::span<const std::byte> bytes, const ModelOptions& options = {});

    /// Empty if it was made of bytes.
    const std::filesystem::path& path() const;

    const ModelHeader& header() const;
    const std::map<std::string, std::string>& metadata() const { return header().metadata; }

    const std::vector<ValueInfo>& inputs() const;
    const std::vector<ValueInfo>& outputs() const;

    /// Further inputs, whose initializers serve unless a run gives them.
    const std::vector<ValueInfo>& overridable_inputs() const;

    /// As the operators that compute the output show: probabilities if they keep it within 0..1, as Softmax and Sigmoid
    /// do. Throws if there is no such output.
    ScoreKind score_kind(const std::string& output) const;

    /// Outputs are contiguous host tensors of their own. float64 data for a float32 input, int32 for an int64 input
    /// and a missing batch axis are coerced and noted in the report; any other mismatch throws.
    ///
    /// Inputs may be on any device. A batch whose rows are independent is spread over the model's devices, in chunks
    /// that fit their memory; a model that fixes its batch size takes any number of such rows. What a failed device
    /// left undone is done by the others.
    NamedTensors run(const NamedTensors& inputs, const RunOptions& options = {}) const;

    /// The same with sequences. In both, an optional input may be left out.
    NamedValues run_values(const NamedValues& inputs, const RunOptions& options = {}) const;

    Session session(const SessionOptions& options = {}) const;

    /// Plans for these input shapes and prepares the weights, so that the first run is as quick as later ones.
    /// Inputs whose shape the model fixes may be left out.
    void warm(const std::map<std::string, Shape>& shapes = {}, const StopOptions& stop = {}) const;

    /// The calling thread's last successful run of this model; nothing before the first.
    std::optional<RunReport> report() const;

    /// The keys of the devices that a run may use.
    std::vector<std::string> devices() const;

    /// Whether inputs of these shapes give the same results when they are run so many rows at a time.
    BatchSplit check_split(const std::map<std::string, Shape>& shapes, std::int64_t rows_at_a_time) const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// A value that a node of a model computes.
struct GraphValue {
    ValueInfo info;  ///< as far as the file declares it
    std::string op;
    std::string node;  ///< empty if that has no name
};

/// What a model file holds.
struct ModelSummary {
    std::string producer;
    std::int64_t ir_version = 0;
    std::int64_t opset = 0;
    std::uint64_t weight_bytes = 0;
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> outputs;
    std::map<std::string, std::int64_t> ops;  ///< nodes per operator
    std::vector<std::string> unsupported_ops;
    BatchSplit batch;                ///< for typical sizes of the open axes
    std::vector<GraphValue> values;  ///< in the order in which they are computed; last, those that no output needs
};

/// Describes a model without reading its weights. Unlike Model, it accepts unsupported operators.
MUSTER_API ModelSummary inspect(const std::filesystem::path& path);

}  // namespace muster

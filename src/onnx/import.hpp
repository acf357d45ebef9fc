#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/function.hpp"
#include "muster/model.hpp"

namespace muster::onnx {

/// An input that the chosen outputs do not need.
struct PrunedInput {
    ValueInfo info;
    int variable;
};

struct Imported {
    ir::Function function;
    ModelHeader header;

    /// The function takes these, and then the overridable ones, which have an initializer for when they are not given.
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> overridable;
    std::vector<ValueInfo> outputs;
    bool has_only_tensors = true;  ///< no input or output may be a sequence or an optional
    std::vector<PrunedInput> pruned;
    std::vector<ScoreKind> score_kinds;  ///< of the outputs

    std::uint64_t file_bytes = 0;  ///< of the model and its external data
};

/// Opens a model and its external data without reading the weights. `outputs`, if not empty, picks any values of the
/// graph, and the inputs that they do not need are dropped. Nodes that no output needs are always dropped.
///
/// Throws ErrorCode::invalid_file for a damaged file, and ErrorCode::unsupported with all that Muster lacks to run it.
Imported import_file(const std::filesystem::path& path, std::span<const std::string> outputs);

/// The same for a copy of these bytes, which cannot refer to external data.
Imported import_bytes(std::span<const std::byte> bytes, std::span<const std::string> outputs);

/// Accepts what is unsupported, and does not open external data.
ModelSummary summarize(const std::filesystem::path& path);

}  // namespace muster::onnx

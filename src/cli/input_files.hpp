#pragma once

// The files that the command line gives a model.

#include <functional>

#include "cli/commands.hpp"
#include "muster/files.hpp"

namespace muster::cli {

FileOptions file_options(const Model& model, const InputArguments& arguments);

/// Calls `take` with the inputs of each run that the files make, after that run; or once with made-up inputs, if there
/// are no files. Returns whether an image was skipped.
bool for_each_batch(const Model& model, const InputArguments& arguments,
                    const std::function<void(const NamedTensors&)>& take);

/// Throws if a trace at this path would replace another kind of file, an input, or one of `others`. A trace is written
/// even if the run fails, as it does when --trace has taken an input for its value.
void check_trace_path(const std::string& trace, const InputArguments& arguments, std::vector<std::string> others = {});

}  // namespace muster::cli

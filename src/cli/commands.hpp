#pragma once

// The subcommands. Each returns its exit status, or throws.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "muster/model.hpp"

namespace muster::cli {

enum class ExitStatus : std::uint8_t { done = 0, failed = 1, bad_input = 2 };

struct CommonOptions {
    std::string model;
    bool json = false;
};

struct InspectOptions : CommonOptions {
    bool values = false;
};

/// A model, and what it is to run on.
struct InputArguments : CommonOptions {
    ModelOptions model_options;
    std::vector<std::string> files;
    std::vector<std::string> named_files;  ///< NAME=FILE
    std::optional<std::string> files_from;
    std::optional<std::string> preprocess;
    std::optional<int> batch_size;
    std::vector<std::string> shapes;  ///< INPUT=1x3x224x224 or AXIS=128, for inputs that are made up

    bool has_files() const { return !files.empty() || !named_files.empty() || files_from; }
};

struct RunArguments : InputArguments {
    std::optional<std::string> out;
    std::optional<int> top;
    std::optional<std::string> labels;
    std::optional<std::string> pool;
    bool normalize = false;
    std::optional<std::string> trace;
    std::optional<double> timeout;
    std::optional<std::string> expect;
    std::optional<double> tolerance;
};

struct BenchOptions : InputArguments {
    std::optional<std::string> trace;
};

struct VerifyOptions : InputArguments {
    std::optional<double> tolerance;
};

/// For the subcommands that look at devices. Each has only some of these options.
struct DeviceOptions {
    std::optional<std::string> devices;
    bool json = false;
    bool once = false;
    bool again = false;
    bool quick = false;
    std::pair<int, int> part{1, 1};  ///< which, and of how many
};

struct TraceOptions {
    std::string file;
    std::optional<std::string> svg;
    bool json = false;
};

ExitStatus run_command(const RunArguments& options);
ExitStatus bench_command(const BenchOptions& options);
ExitStatus verify_command(const VerifyOptions& options);
ExitStatus inspect_command(const InspectOptions& options);
ExitStatus devices_command(const DeviceOptions& options);
ExitStatus doctor_command(const DeviceOptions& options);
ExitStatus selftest_command(const DeviceOptions& options);
ExitStatus calibrate_command(const DeviceOptions& options);
ExitStatus top_command(const DeviceOptions& options);
ExitStatus trace_command(const TraceOptions& options);

/// Carries out the command line, less the program's name. Bad usage throws ErrorCode::invalid_argument.
ExitStatus dispatch(const std::vector<std::string>& words);

/// Becomes the Python package's command.
[[noreturn]] void run_in_python(const std::vector<std::string>& words);

}  // namespace muster::cli

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "formats/parsing.hpp"
#include "muster/version.hpp"

namespace muster::cli {
namespace {

/// Shows each option's value as the usage line does, without CLI11's notes on types and counts.
struct HelpFormatter : CLI::Formatter {
    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_positional() || option->get_expected_max() == 0 ? "" : " " + option->get_type_name();
    }
};

CLI::App& add_command(CLI::App& app, const char* name, const char* description, CommonOptions& options) {
    CLI::App& command = *app.add_subcommand(name, description);
    command.add_option("MODEL", options.model, "An ONNX file")->required();
    command.add_flag("--json", options.json, "Print the results as JSON");
    return command;
}

void add_text(CLI::App& command, const char* names, const char* value, std::optional<std::string>& target,
              const char* description) {
    command.add_option_function<std::string>(
               names, [&target](const std::string& text) { target = text; }, description)
        ->type_name(value);
}

void add_count(CLI::App& command, const char* name, const char* value, std::optional<int>& target,
               const char* description) {
    const auto set = [name, &target](const std::string& text) {
        constexpr int limit = 1'000'000'000;
        const std::int64_t count = formats::parse_natural(text).value_or(0);
        require(count >= 1 && count <= limit, "{} takes a whole number from 1 to {}, not '{}'", name, limit, text);
        target = static_cast<int>(count);
    };
    command.add_option_function<std::string>(name, set, description)->type_name(value);
}

void add_list(CLI::App& command, const char* names, const char* value, std::vector<std::string>& target,
              const char* description) {
    command.add_option(names, target, description)->type_name(std::string(value) + " ...")->allow_extra_args(false);
}

void add_model_options(CLI::App& command, ModelOptions& options) {
    command
        .add_option("--devices", options.devices,
                    "Device keys joined by commas, such as cpu,cuda:0, or auto (the default)")
        ->type_name("LIST");
    add_count(command, "--threads", "N", options.threads, "The most CPU threads to use (default: all usable cores)");
    const auto set_precision = [&options](const std::string& name) { options.precision = parse_precision(name); };
    command
        .add_option_function<std::string>("--precision", set_precision,
                                          "strict (no Winograd or Strassen), standard (the default) or\n"
                                          "fast (also reduced precision, on devices that have it)")
        ->type_name("LEVEL");
    const auto set_cache = [&options](const std::string& folder) {
        require(!folder.empty(), "--cache takes a folder, not an empty name");
        options.cache = folder;
    };
    command
        .add_option_function<std::string>("--cache", set_cache,
                                          "Keep the CPU's packed weights there, for later runs to share")
        ->type_name("FOLDER");
}

void add_inputs(CLI::App& command, InputArguments& options) {
    command.add_option("FILE|FOLDER", options.files,
                       "Images, or folders that hold them at any depth, which form a batch;\n"
                       "a .npy file for the only input; .npz or .safetensors files for inputs by name");
    add_list(command, "-i,--input", "NAME=FILE", options.named_files, "Feed the input NAME from a file or folder");
    add_text(command, "--files-from", "LIST", options.files_from,
             "Read more paths, one a line, from a file (- is stdin)");
    add_text(command, "--preprocess", "HOW", options.preprocess,
             "For images: a Hugging Face preprocessor_config.json, imagenet (resize, crop and\n"
             "normalise as torchvision) or unit (scale to 0..1). The default is the config\n"
             "beside the model or one folder up, or else imagenet where that suits");
    add_count(command, "--batch-size", "N", options.batch_size,
              "Rows to run at a time (default: chosen by their size and the devices)");
    add_list(command, "--output", "VALUE", options.model_options.outputs,
             "Compute this instead of the model's outputs: a value of the graph, a node, or a\n"
             "pattern such as '*/Relu*'. 'muster inspect --values' lists them");
}

void add_shapes(CLI::App& command, InputArguments& options) {
    add_list(command, "--shape", "NAME=SHAPE", options.shapes,
             "Without files: the size of a named axis, such as sequence=128, or an input's\n"
             "shape, such as input=1x3x224x224. An open first axis is 1 by default");
}

void add_tolerance(CLI::App& command, std::optional<double>& tolerance) {
    const auto set = [&tolerance](double value) {
        require(value >= 0, "--tolerance takes a number from 0 up, not {}", value);
        tolerance = value;
    };
    command
        .add_option_function<double>("--tolerance", set,
                                     "The error that still agrees, relative to an element plus its tensor's root mean\n"
                                     "square (default: 0.001, and more for 16 bits)")
        ->type_name("X");
}

CLI::App& add_run(CLI::App& app, RunArguments& options) {
    CLI::App& run = add_command(app, "run", "Run a model on images or tensors", options);
    add_inputs(run, options);
    add_text(run, "-o", "FILE", options.out,
             "Save the outputs as OUT.npz or OUT.safetensors, or a single one as OUT.npy;\n"
             "OUT.rows.txt (for OUT.npy, OUT.npy.rows.txt) then names the image of each row.\n"
             "OUT.csv and OUT.jsonl take the outputs or the classes of --top, with those names");
    add_text(run, "--pool", "HOW", options.pool,
             "Make one vector of each row's hidden states, without padding: cls (the first\n"
             "token's) or mean. To say which tokens count: mean:valid=1, cls:ids!=0 or mean:all");
    run.add_flag("--normalize", options.normalize, "Scale each vector to length 1");
    add_count(run, "--top", "K", options.top, "Print the K likeliest classes of each row");
    add_text(run, "--labels", "FILE", options.labels,
             "Class names: one a line, a JSON list or a Hugging Face config.json;\nimplies --top 5");
    add_text(run, "--expect", "SAVED", options.expect,
             "Compare the graph's values with those of their names in an .npz or .safetensors\n"
             "file, and name the first that differs");
    add_tolerance(run, options.tolerance);
    add_model_options(run, options.model_options);
    run.add_option("--timeout", options.timeout, "Stop after this long, and write no results")->type_name("SECONDS");
    add_text(run, "--trace", "FILE", options.trace, "Save a trace of the run, for Perfetto or 'muster trace'");
    run.footer(
        "Examples:\n"
        "  muster run resnet18.onnx photo.jpg --top 5 --labels imagenet.txt\n"
        "  muster run resnet18.onnx photos/ -o logits.npz\n"
        "  muster run bert.onnx -i input_ids=ids.npy -i attention_mask=mask.npy -o out.safetensors");
    return run;
}

CLI::App& add_bench(CLI::App& app, BenchOptions& options) {
    CLI::App& bench = add_command(app, "bench", "Time a model and its nodes, on files or made-up inputs", options);
    add_inputs(bench, options);
    add_shapes(bench, options);
    add_model_options(bench, options.model_options);
    add_text(bench, "--trace", "FILE", options.trace, "Save a trace of warm runs, for Perfetto or 'muster trace'");
    bench.footer("Example:\n  muster bench bert.onnx --shape sequence=128 --threads 2");
    return bench;
}

CLI::App& add_verify(CLI::App& app, VerifyOptions& options) {
    CLI::App& verify =
        add_command(app, "verify", "Compare a device or precision with the strict CPU, value by value", options);
    add_inputs(verify, options);
    add_shapes(verify, options);
    add_model_options(verify, options.model_options);
    add_tolerance(verify, options.tolerance);
    verify.footer(
        "The exit status is 1 if an output differs.\n"
        "Example:\n  muster verify resnet18.onnx photo.jpg --devices cuda:0 --precision fast");
    return verify;
}

CLI::App& add_inspect(CLI::App& app, InspectOptions& options) {
    CLI::App& inspect = add_command(
        app, "inspect", "List a model's inputs, outputs and operators, and any that are unsupported", options);
    inspect.add_flag("--values", options.values, "List the values that its nodes compute, which --output takes");
    return *inspect.footer("Example:\n  muster inspect resnet18.onnx");
}

void add_device_commands(CLI::App& app, DeviceOptions& options, ExitStatus& status) {
    const auto add = [&](const char* name, const char* description, auto carry_out) -> CLI::App& {
        CLI::App& command = *app.add_subcommand(name, description);
        command.add_flag("--json", options.json, "Print the results as JSON");
        return *command.callback([&options, &status, carry_out] { status = carry_out(options); });
    };
    add("devices", "List the usable devices", devices_command).footer("Example:\n  muster devices --json");
    add("doctor", "Say what each driver found, what is wrong and what to do", doctor_command)
        .footer("The exit status is 0 whatever it finds.\nExample:\n  muster doctor");

    CLI::App& selftest = add("selftest", "Check every op on each device against its reference", selftest_command);
    add_text(selftest, "--devices", "LIST", options.devices, "Device keys joined by commas (default: every device)");
    selftest.add_flag("--quick", options.quick, "Run a sample of the cases");
    selftest.add_option("--part", options.part, "Run only the Ith of N parts of the cases")
        ->delimiter('/')
        ->type_name("I/N");
    selftest.footer(
        "The exit status is 1 if a case fails. A GPU's first run compiles every kernel.\n"
        "Example:\n  muster selftest --devices cpu --quick");

    CLI::App& calibrate = add("calibrate", "Show each device's measured rates and break-even size", calibrate_command);
    add_text(calibrate, "--devices", "LIST", options.devices, "Device keys joined by commas, or auto (the default)");
    calibrate.add_flag("--again", options.again, "Measure anew, in place of the saved figures");
    calibrate.footer("The exit status is 1 if a device fails.\nExample:\n  muster calibrate --devices cpu");

    CLI::App& top = add("top", "Watch each device's memory, load, temperature and power", top_command);
    top.add_flag("--once", options.once, "Print one reading and end");
    top.footer(
        "It reads once a second, until q or Ctrl-C; with --json, each reading is one line.\n"
        "Example:\n  muster top --once");
}

CLI::App& add_trace(CLI::App& app, TraceOptions& options) {
    CLI::App& trace = *app.add_subcommand("trace", "Summarise a trace: time by op, idle time and the critical path");
    trace.add_option("FILE", options.file, "A trace from 'muster run --trace' or muster.profile")->required();
    add_text(trace, "--svg", "OUT", options.svg, "Draw the timeline, with the critical path marked");
    trace.add_flag("--json", options.json, "Print the results as JSON");
    trace.footer(
        "Example:\n"
        "  muster run resnet18.onnx photo.jpg --trace trace.json\n"
        "  muster trace trace.json --svg trace.svg");
    return trace;
}

/// A list option may be repeated, or followed by several values. Its values end at an option or an existing path, so
/// that files may follow it. This rewrites the second form as the first.
std::vector<std::string> repeat_list_options(const std::vector<std::string>& words) {
    std::vector<std::string> result;
    std::string open_list;
    for (const std::string& word : words) {
        std::error_code ignored;
        const bool is_path = std::filesystem::exists(word, ignored);
        if (word.starts_with('-')) {
            open_list = word == "-i" || word == "--input" || word == "--output" || word == "--shape" ? word : "";
        } else if (!open_list.empty() && result.back() != open_list) {
            if (is_path || (open_list != "--output" && word.find('=') == std::string::npos)) open_list.clear();
            if (!open_list.empty()) result.push_back(open_list);
        }
        // CLI11 would read a folder named "[2024]" as a list.
        result.push_back(is_path && word.starts_with('[') && word.ends_with(']') ? "./" + word : word);
    }
    return result;
}

}  // namespace

ExitStatus dispatch(const std::vector<std::string>& words) {
    CLI::App app("Runs ONNX models on every device a machine has.", "muster");
    const auto formatter = std::make_shared<HelpFormatter>();
    formatter->column_width(28);
    app.formatter(formatter);
    app.set_help_flag("-h,--help", "Print this help");
    app.set_version_flag(
        "--version", [] { return fmt::format("muster {} ({})", version(), simd_target()); },
        "Print the version and the instruction set in use");
    app.require_subcommand(0, 1);
    app.footer(
        "Results go to stdout, messages to stderr.\n"
        "Exit status: 0 done, 1 failed, differed or skipped a corrupt image, 2 bad usage or input.\n"
        "'muster SUBCOMMAND --help' lists a subcommand's options.\n\n"
        "Environment, all optional:\n"
        "  MUSTER_DEVICES            The devices that auto means, such as cuda:0\n"
        "  MUSTER_DRIVERS            Load only these drivers, such as cpu,opencl\n"
        "  MUSTER_CACHE_DIR          For compiled kernels and calibrations (default: ~/.cache/muster)\n"
        "  MUSTER_RUN_LIMIT          Bytes that even a tiny model's run may take (default: up to 4 GiB)\n"
        "  MUSTER_LOG                debug, info, warning (the default), error or off\n"
        "  MUSTER_PROBE_SECONDS      How long a driver may take to start (default: 10; 0 loads it untried)");

    RunArguments run_options;
    BenchOptions bench_options;
    VerifyOptions verify_options;
    InspectOptions inspect_options;
    const CLI::App& run = add_run(app, run_options);
    const CLI::App& bench = add_bench(app, bench_options);
    const CLI::App& verify = add_verify(app, verify_options);
    const CLI::App& inspect = add_inspect(app, inspect_options);
    for (const auto& [name, summary] : {std::pair("generate", "Stream a language model's answer, or hold a chat"),
                                        std::pair("embed", "Turn lines of text into vectors")}) {
        app.add_subcommand(name, summary);
        if (!words.empty() && words[0] == name) run_in_python(words);
    }
    DeviceOptions device_options;
    TraceOptions trace_options;
    ExitStatus status = ExitStatus::done;
    add_device_commands(app, device_options, status);
    const CLI::App& trace = add_trace(app, trace_options);

    try {
        std::vector<std::string> stack = repeat_list_options(words);
        std::ranges::reverse(stack);
        app.parse(stack);
    } catch (const CLI::CallForVersion& answer) {
        print(std::string(answer.what()) + '\n');
        return ExitStatus::done;
    } catch (const CLI::Success&) {
        print(app.help());
        return ExitStatus::done;
    } catch (const CLI::ParseError& error) {
        const std::string name = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + ' ';
        fail(ErrorCode::invalid_argument, "{}; see 'muster {}--help'", error.what(), name);
    }

    if (run.parsed()) return run_command(run_options);
    if (bench.parsed()) return bench_command(bench_options);
    if (verify.parsed()) return verify_command(verify_options);
    if (inspect.parsed()) return inspect_command(inspect_options);
    if (trace.parsed()) return trace_command(trace_options);
    require(!app.get_subcommands().empty(), "name a subcommand, such as run or devices; see 'muster --help'");
    return status;
}

}  // namespace muster::cli

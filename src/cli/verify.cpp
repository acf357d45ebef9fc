#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/commands.hpp"
#include "cli/comparison.hpp"
#include "cli/input_files.hpp"

namespace muster::cli {
namespace {

/// The same values of a model, on the device in question and on the strict CPU.
class ModelPair {
public:
    ModelPair(const VerifyOptions& options, const std::string& device, const std::vector<std::string>& values)
        : tried_(load(options, device, options.model_options.precision, values)),
          reference_(load(options, "cpu", Precision::strict, values)),
          tolerance_(options.tolerance) {
        // Products may then take their operands in 16 bits.
        if (!tolerance_ && options.model_options.precision == Precision::fast) tolerance_ = 5e-2;
    }

    /// In the order of the values. Sequences are left out.
    std::vector<Comparison> compare(const NamedTensors& inputs) const {
        const NamedValues given(inputs.begin(), inputs.end());
        const NamedValues actual = tried_.run_values(given);
        const NamedValues expected = reference_.run_values(given);
        std::vector<Comparison> comparisons;
        for (const ValueInfo& output : reference_.outputs()) {
            const auto* ours = std::get_if<Tensor>(&actual.at(output.name));
            const auto* theirs = std::get_if<Tensor>(&expected.at(output.name));
            if (ours != nullptr && theirs != nullptr) comparisons.emplace_back(output.name, *ours, *theirs, tolerance_);
        }
        return comparisons;
    }

private:
    static Model load(const VerifyOptions& options, const std::string& device, Precision precision,
                      const std::vector<std::string>& values) {
        return Model(std::filesystem::path(options.model), {.devices = device,
                                                            .threads = options.model_options.threads,
                                                            .precision = precision,
                                                            .outputs = values,
                                                            .cache = options.model_options.cache});
    }

    Model tried_;
    Model reference_;
    std::optional<double> tolerance_;
};

/// Finds where in the graph a difference begins.
class DifferenceSearch {
public:
    DifferenceSearch(const VerifyOptions& options, const std::string& device, const NamedTensors& inputs)
        : options_(options), device_(device), inputs_(inputs) {}

    /// `values` are in the graph's order, and `known` is among them.
    Comparison first_before(Comparison known, const std::vector<std::string>& values) const {
        // A value that is asked for cannot be fused away, which may hide the fault. So if asking for all shows nothing,
        // they are asked for far enough apart that each fused kernel is whole in some run.
        for (const size_t stride : {1, 8}) {
            const std::string before = known.name;
            for (size_t offset = 0; offset < stride; ++offset) {
                const auto end = static_cast<size_t>(std::ranges::find(values, known.name) - values.begin());
                std::vector<std::string> some;
                for (size_t i = offset; i < end; i += stride) some.push_back(values[i]);
                if (auto found = first_among(some)) known = std::move(*found);
            }
            if (known.name != before) break;
        }
        return known;
    }

private:
    /// Each window runs all that comes before it, so it is as wide as its values' memory allows.
    std::optional<Comparison> first_among(std::span<const std::string> values) const {
        constexpr int64_t roomy_elements = int64_t{32} << 20;
        for (size_t width = 32; !values.empty();) {
            const std::span window = values.first(std::min(width, values.size()));
            int64_t elements = 0;
            for (Comparison& each : compare(window)) {
                if (!each.agrees()) return std::move(each);
                elements += each.shape.numel();
            }
            values = values.subspan(window.size());
            width = elements < roomy_elements ? 2 * width : std::max<size_t>(width / 2, 1);
        }
        return std::nullopt;
    }

    /// Passes over the values that cannot be had, such as those of 4 bits or of a part that no output needs.
    std::vector<Comparison> compare(std::span<const std::string> values) const try {
        return ModelPair(options_, device_, {values.begin(), values.end()}).compare(inputs_);
    } catch (const Error& error) {
        if (error.code() > ErrorCode::out_of_memory) throw;
        if (values.size() == 1) return {};
        std::vector<Comparison> both = compare(values.first(values.size() / 2));
        for (Comparison& each : compare(values.subspan(values.size() / 2))) both.push_back(std::move(each));
        return both;
    }

    const VerifyOptions& options_;
    const std::string& device_;
    const NamedTensors& inputs_;
};

struct Verdict {
    std::string device;
    ModelPair models;
    double error = 0;                  ///< the largest in any output
    std::optional<Comparison> output;  ///< the first that differs
    std::optional<Comparison> origin;  ///< the first value that does
};

void judge(Verdict& verdict, const VerifyOptions& options, const NamedTensors& inputs,
           const std::vector<std::string>& values) {
    const std::vector<Comparison> outputs = verdict.models.compare(inputs);
    require(!outputs.empty(), "no output is a tensor; choose values to compare with --output");
    verdict.error = std::max(verdict.error, largest_error(outputs));
    const auto first = std::ranges::find_if_not(outputs, &Comparison::agrees);
    if (verdict.output || first == outputs.end()) return;
    verdict.output = *first;
    verdict.origin = DifferenceSearch(options, verdict.device, inputs).first_before(*first, values);
}

void print_verdicts(const std::vector<Verdict>& verdicts, const std::vector<GraphValue>& values, bool as_json) {
    Json devices = Json::array();
    Table table;
    for (const auto& [device, models, error, output, origin] : verdicts) {
        devices.push_back({{"key", device},
                           {"agrees", !output},
                           {"error", error},
                           {"output", output ? output->as_json() : Json()},
                           {"first_difference", origin ? origin->as_json() : Json()}});
        if (!output || !origin) {
            table.push_back(
                {device, fmt::format("agrees with the strict CPU, with an error of at most {:.2g}", error)});
            continue;
        }
        table.push_back({device, fmt::format("output '{}' differs {}", output->name, output->in_words())});
        table.push_back({"", "first to differ: " + value_in_words(origin->name, values)});
        if (origin->name != output->name) table.push_back({"", origin->in_words()});
    }
    as_json ? print_json({{"devices", devices}}) : print(table);
}

}  // namespace

ExitStatus verify_command(const VerifyOptions& options) {
    const std::filesystem::path path(options.model);
    const Model reference(path,
                          {"cpu", options.model_options.threads, Precision::strict, options.model_options.outputs});
    const std::vector<GraphValue> values = inspect(path).values;
    std::vector<std::string> names;
    for (const GraphValue& value : values) {
        if (value.op != "Constant") names.push_back(value.info.name);
    }

    // Each device runs alone: given a choice, a small run stays on the CPU.
    std::vector<Verdict> verdicts;
    for (const std::string& device : Model(path, options.model_options).devices()) {
        if (device == "cpu" && options.model_options.precision == Precision::strict) continue;
        verdicts.push_back({device, ModelPair(options, device, options.model_options.outputs)});
    }
    require(!verdicts.empty(), "the strict CPU is what others are compared with; name other --devices or --precision");

    const bool has_skipped = for_each_batch(reference, options, [&](const NamedTensors& inputs) {
        for (Verdict& verdict : verdicts) judge(verdict, options, inputs, names);
    });
    print_verdicts(verdicts, values, options.json);
    const bool differs = std::ranges::any_of(verdicts, [](const Verdict& each) { return each.output.has_value(); });
    return differs || has_skipped ? ExitStatus::failed : ExitStatus::done;
}

}  // namespace muster::cli

#include "cli/node_times.hpp"

#include <cstdlib>
#include <filesystem>

#include "cli/console.hpp"
#include "muster/planning.hpp"
#include "muster/profile.hpp"
#include "muster/trace.hpp"
#include "sys/interrupts.hpp"

namespace muster::cli {
namespace {

class TemporaryFolder {
public:
    TemporaryFolder() {
        if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path_);
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::string& path() const { return path_; }

private:
    std::string path_ = std::filesystem::temp_directory_path() / "muster-XXXXXX";
};

TraceSummary trace_runs(const Model& model, const NamedTensors& inputs, int runs,
                        const std::optional<std::string>& kept) {
    const DeferredInterrupts deferred;
    std::optional<TemporaryFolder> folder;
    const std::string path = kept ? *kept : folder.emplace().path() + "/trace.json";
    Profile profile(path);
    for (int i = 0; i < runs; ++i) model.run(inputs, {.should_stop = DeferredInterrupts::is_waiting});
    delivering(path, [&] { profile.stop(); });
    return Trace(path).summary();
}

}  // namespace

std::vector<NodeTime> time_nodes(const Model& model, const NamedTensors& inputs, int runs,
                                 const std::optional<std::string>& trace) try {
    const TraceSummary summary = trace_runs(model, inputs, runs, trace);
    if (summary.dropped > 0) {
        tell("note", "the nodes are not timed, as the trace cannot hold them all");
        return {};
    }
    const auto devices = model.report().value_or(RunReport{}).devices;
    const std::optional<double> peak = devices.size() == 1 ? calibrate(devices[0].key).at(0).f32_gflops : std::nullopt;
    std::vector<NodeTime> nodes;
    for (const TraceSummary::Total& total : summary.nodes) {
        NodeTime& node = nodes.emplace_back(NodeTime{total.name, total.time / 1e6 / runs});
        if (total.flops > 0 && total.time > 0) node.gflops = total.flops / total.time / 1e3;
        if (node.gflops && peak) node.share_of_peak = *node.gflops / *peak;
    }
    return nodes;
} catch (const std::system_error& error) {
    tell("note", fmt::format("the nodes are not timed, for want of a temporary folder: {}", error.what()));
    return {};
}

}  // namespace muster::cli

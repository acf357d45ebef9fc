#include "muster/recorder.hpp"

#include <utility>

#include "base/error.hpp"
#include "muster/device.hpp"
#include "trace/recorder.hpp"
#include "trace/window.hpp"

namespace muster {

std::vector<GraphRecord> recorded_graphs() try {
    std::vector<GraphRecord> graphs;
    for (const auto& graph : trace::recorded_graphs()) graphs.push_back(*graph);
    return graphs;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("recorded_graphs");
}

std::vector<std::string> arm_recorder() {
    devices();  // drivers add their collectors as they enumerate
    return trace::arm();
}

void disarm_recorder() { trace::disarm(); }
bool is_recorder_armed() { return trace::is_armed(); }

GraphHooks::GraphHooks(std::function<void(const GraphRecord&)> instantiated,
                       std::function<void(std::uint32_t)> destroyed)
    : number_(trace::add_hooks({std::move(instantiated), std::move(destroyed)})) {}

void GraphHooks::remove() noexcept { trace::remove_hooks(number_); }

}  // namespace muster

#pragma once

// What a profiling window holds.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "trace/collector.hpp"

namespace muster::trace {

/// What the spans of one node of a program say.
struct Label {
    std::string name;
    std::string op;
    std::vector<std::string> origins;  ///< the names of the model's nodes that it stands for
    std::vector<std::string> inputs;   ///< as "float32[1, 3, 224, 224]"
    std::string output;
    std::vector<const char*> kernels;
    std::uint32_t first_command = 0;  ///< it has one command for each kernel
    double flops = 0;
};

/// What every launch of one program shares.
struct Legend {
    std::shared_ptr<const GraphRecord> graph;  ///< null for an eager call; otherwise with a node for each label
    std::vector<Label> labels;
};

struct HostSpan {
    struct Argument {
        const char* name;
        std::variant<std::int64_t, std::string> value;
    };

    const char* category = "";
    std::string name;
    std::int64_t thread = 0;
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::vector<Argument> arguments;
    std::uint64_t correlation = 0;         ///< of a launch
    std::shared_ptr<const Legend> legend;  ///< of a launch of Muster's
};

struct CollectedSpan {
    DeviceSpan span;
    std::shared_ptr<const GraphRecord> foreign_graph;
};

struct Sample {
    const char* counter = "";
    std::string device;
    std::int64_t time = 0;
    std::int64_t value = 0;
};

struct Recording {
    size_t size() const { return host_spans.size() + device_spans.size() + samples.size(); }

    size_t capacity = 0;
    std::int64_t begin = 0;
    std::uint64_t first_correlation = 0;  ///< of Muster's launches since then
    std::vector<HostSpan> host_spans;
    std::vector<CollectedSpan> device_spans;
    std::vector<Sample> samples;
    std::map<std::int64_t, std::string> thread_names;
    std::vector<std::string> notes;
    std::uint64_t dropped = 0;
};

/// For a launch of Muster's.
std::uint64_t new_correlation();

/// Ends a span of the calling thread now.
void add_host_span(HostSpan span) noexcept;

}  // namespace muster::trace

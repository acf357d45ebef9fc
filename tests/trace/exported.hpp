#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "trace/chrome_json.hpp"

namespace muster::testing {

/// A recording as a reader of its JSON sees it. tests/python/trace_support.py holds files to the format's rules.
struct Exported {
    using Json = nlohmann::json;

    explicit Exported(const trace::Recording& recording) {
        std::string text;
        trace::write_chrome_json(recording, [&](std::string_view piece) { text += piece; });
        file = Json::parse(text);
    }

    std::vector<Json> events(const std::string& phase, const std::string& category) const {
        std::vector<Json> found;
        for (const Json& event : file["traceEvents"]) {
            if (event["ph"] == phase && event.value("cat", "") == category) found.push_back(event);
        }
        return found;
    }

    /// Each as "from>to", by the names of the innermost spans at its ends.
    std::vector<std::string> arrows(const std::string& category = "dependency") const {
        std::map<std::uint64_t, std::string> by_id;
        for (const Json& start : events("s", category)) by_id[start["id"]] = span_at(start) + '>';
        for (const Json& finish : events("f", category)) by_id.at(finish["id"]) += span_at(finish);
        std::vector<std::string> all;
        all.reserve(by_id.size());
        for (const auto& [id, arrow] : by_id) all.push_back(arrow);
        return all;
    }

    std::string span_at(const Json& point) const {
        const Json* innermost = nullptr;
        for (const Json& span : file["traceEvents"]) {
            if (span["ph"] != "X" || span["tid"] != point["tid"]) continue;
            const double since = point["ts"].get<double>() - span["ts"].get<double>();
            if (since < 0 || since > span["dur"].get<double>() + 1e-4) continue;
            if (innermost == nullptr || span["ts"] > (*innermost)["ts"]) innermost = &span;
        }
        return innermost != nullptr ? (*innermost)["name"].get<std::string>() : "nothing";
    }

    Json file;
};

}  // namespace muster::testing

#include "cli/outputs.hpp"

#include <array>

#include "base/error.hpp"
#include "cli/json_output.hpp"

namespace muster::cli {
namespace {

/// Null unless the ranked rows are those of the images.
const std::string* image_of(const FileResults& result, const Ranking& ranking, size_t row) {
    return result.images.size() == ranking.rows.size() ? &result.images[row] : nullptr;
}

Json ranking_as_json(const FileResults& result, const Ranking& ranking) {
    Json rows = Json::array();
    for (size_t row = 0; row < ranking.rows.size(); ++row) {
        const std::string* image = image_of(result, ranking, row);
        rows.push_back(
            {{"picture", image != nullptr ? Json(*image) : Json()}, {"classes", guesses_as_json(ranking.rows[row])}});
    }
    return rows;
}

}  // namespace

void tell_about(const FileResults& result) {
    if (result.preprocess) tell("preprocess", *result.preprocess);
    for (const std::string& note : result.report.notes) tell("note", note);
    for (const std::string& reason : result.skip_reasons) tell("skipped", reason);
}

void print_ranking(const FileResults& result, const Ranking& ranking) {
    Table table;
    for (size_t row = 0; row < ranking.rows.size(); ++row) {
        const std::string* image = image_of(result, ranking, row);
        for (const Guess& guess : ranking.rows[row]) {
            table.push_back({image != nullptr ? *image : fmt::format("row {}", row),
                             fmt::format("{:5.1f}%", 100 * guess.probability),
                             guess.label.empty() ? fmt::format("class {}", guess.index) : guess.label});
        }
    }
    print(table);
}

void print_summary(const Outputs& outputs) {
    for (const Outputs::Joined& output : outputs.joined()) {
        print(fmt::format("{}  {}{}  {}\n", printable(output.name), output.dtype, output.shape,
                          output.statistics.range()));
        if (output.shape.numel() > 0) print(fmt::format(" {}\n", output.statistics.first_values()));
    }
}

Json guesses_as_json(const std::vector<Guess>& guesses) {
    Json classes = Json::array();
    for (const Guess& guess : guesses) {
        classes.push_back({{"index", guess.index},
                           {"label", guess.label.empty() ? Json() : Json(guess.label)},
                           {"score", guess.score},
                           {"probability", guess.probability}});
    }
    return classes;
}

void print_as_json(const Outputs& outputs, const FileResults& result, const std::vector<Comparison>& comparisons) {
    const RunReport& report = result.report;
    Json json = {{"seconds", report.seconds},
                 {"devices", Json::array()},
                 {"skipped", report.skipped},
                 {"notes", report.notes},
                 {"preprocess", or_null(result.preprocess)},
                 {"outputs", Json::array()}};
    for (const RunReport::DeviceShare& share : report.devices) {
        json["devices"].push_back({{"key", share.key}, {"items", share.items}});
    }
    for (const Outputs::Joined& output : outputs.joined()) {
        json["outputs"].push_back({{"name", output.name},
                                   {"dtype", name_of(output.dtype)},
                                   {"shape", Ints(output.shape.begin(), output.shape.end())}});
    }
    if (const auto& ranking = result.ranking) {
        constexpr std::array kinds{"logits", "probabilities", "log_probabilities"};
        json["scores"] = kinds.at(static_cast<size_t>(ranking->kind));
        json["top"] = ranking_as_json(result, *ranking);
    }
    for (const Comparison& comparison : comparisons) json["expect"].push_back(comparison.as_json());
    print_json(json);
}

}  // namespace muster::cli

#include "tasks/generation/folder.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "tasks/generation/config.hpp"

namespace muster::tasks {
namespace {

namespace fs = std::filesystem;

/// Optimum's names for a decoder, the best first. Tools that make variants of a file add to its name: "model_q4.onnx".
constexpr std::string_view decoder_names[] = {"decoder_model_merged", "decoder_model", "decoder_with_past_model",
                                              "model"};

struct Named {
    fs::path file;
    size_t kind;  // among the names
    std::string variant;
};

std::optional<Named> parse_name(const fs::path& file) {
    const std::string stem = file.stem().string();
    for (size_t kind = 0; kind < std::size(decoder_names) && file.extension() == ".onnx"; ++kind) {
        if (stem.starts_with(decoder_names[kind])) return Named{file, kind, stem.substr(decoder_names[kind].size())};
    }
    return std::nullopt;
}

std::optional<fs::path> existing(fs::path file) {
    std::error_code ignored;
    return fs::exists(file, ignored) ? std::optional(std::move(file)) : std::nullopt;
}

/// The best file of each variant in each place.
std::vector<Named> decoders_in(const fs::path& folder) {
    std::vector<Named> found;
    for (const fs::path& place : {folder, folder / "onnx"}) {
        std::error_code error;
        for (fs::directory_iterator entry(place, error); entry != fs::directory_iterator(); entry.increment(error)) {
            if (auto named = parse_name(entry->path())) found.push_back(std::move(*named));
        }
        if (error && place == folder) fail(ErrorCode::io, "cannot read '{}': {}", folder.string(), error.message());
    }
    const auto export_of = [](const Named& named) { return std::pair(named.file.parent_path(), named.variant); };
    std::ranges::sort(found, {}, [&](const Named& named) { return std::pair(export_of(named), named.kind); });
    found.erase(std::ranges::unique(found, {}, export_of).begin(), found.end());
    return found;
}

fs::path choose_decoder(const fs::path& folder) {
    if (const auto named = genai_decoder_in(folder)) return folder / *named;
    std::vector<Named> found = decoders_in(folder);
    const auto is_variant = [](const Named& named) { return !named.variant.empty(); };
    if (!std::ranges::all_of(found, is_variant)) std::erase_if(found, is_variant);
    require(
        !found.empty(),
        "'{}' has no model.onnx, decoder_model.onnx or genai_config.json; export the model to ONNX, or name its file",
        folder.string());
    std::string list;
    for (const Named& named : found)
        list += (list.empty() ? "" : ", ") + named.file.lexically_relative(folder).string();
    require(found.size() == 1, "'{}' has several decoders, so name one of these files: {}", folder.string(), list);
    return found[0].file;
}

}  // namespace

ExportFiles find_export(const fs::path& path) {
    std::error_code ignored;
    const bool is_folder = fs::is_directory(path, ignored);
    ExportFiles files{path, is_folder ? choose_decoder(path) : path};
    const fs::path place = fs::absolute(files.decoder).lexically_normal().parent_path();
    if (!is_folder)
        files.folder = place.filename() == "onnx" && !existing(place / "config.json") ? place.parent_path() : place;

    const std::optional<Named> named = parse_name(files.decoder);
    if (!named || !decoder_names[named->kind].starts_with("decoder")) return files;
    const auto sibling = [&](std::string_view name) { return place / fmt::format("{}{}.onnx", name, named->variant); };
    files.encoder = existing(sibling("encoder_model"));
    if (!files.encoder) files.encoder = existing(place / "encoder_model.onnx");
    if (decoder_names[named->kind] == "decoder_model")
        files.decoder_with_past = existing(sibling("decoder_with_past_model"));
    if (decoder_names[named->kind] == "decoder_with_past_model")
        files.decoder_with_past = std::exchange(files.decoder, sibling("decoder_model"));
    return files;
}

}  // namespace muster::tasks

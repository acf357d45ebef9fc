#pragma once

// Results as .csv and .jsonl files.

#include <filesystem>

#include "cli/outputs.hpp"

namespace muster::cli {

bool is_table_file(const std::filesystem::path& path);

/// Writes a line for each row of the outputs, or of the ranking if there is one.
void write_table(const std::filesystem::path& path, const std::vector<Outputs::Joined>& outputs,
                 const FileResults& results);

}  // namespace muster::cli

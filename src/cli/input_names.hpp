#pragma once

// What the command line says of a model's inputs.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>
#include "base/value_info.hpp"
#include "muster/model.hpp"

namespace muster::cli {

struct Assignment {
    ValueInfo input;
    std::string value;
};

/// Splits the NAME=VALUE given to `option`. Either side may contain '='; a model's only input need not be named.
Assignment parse_assignment(const std::vector<ValueInfo>& inputs, std::string_view option, std::string_view text);

/// The paths in a text file, one a line; "-" reads stdin. Throws, naming the line, if one does not exist.
std::vector<std::string> read_file_list(const std::filesystem::path& list);

/// Inputs that a model can run on, the same every time. `shapes` holds INPUT=1x3x224x224 or AXIS=128. A size given
/// for a named axis holds wherever that name appears, and a first axis is otherwise 1; any other open axis throws.
NamedTensors make_up_inputs(const std::vector<ValueInfo>& inputs, const std::vector<std::string>& shapes);

}  // namespace muster::cli

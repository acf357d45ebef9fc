#pragma once

#include <string_view>

#include "onnx/import.hpp"

namespace muster {

/// Appends the steps that turn hidden states into embeddings, so that they run on the device. Outputs keep their names.
///
/// `pool` is empty, "cls" (the first token that is no padding) or "mean" (of all those), perhaps with a colon and a
/// TokenMask. It applies to each float output [rows, tokens, features]. `normalize` then scales the vectors of each
/// float output to length 1. Throws for another `pool`, if no output suits, or if the mask is in doubt.
void append_embedding(onnx::Imported& model, std::string_view pool, bool normalize);

}  // namespace muster

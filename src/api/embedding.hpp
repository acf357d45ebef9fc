#pragma once

#include <string_view>

#include "onnx/import.hpp"

namespace muster {

/// Appends the steps that turn hidden states into embeddings, so that they run on the device. Outputs keep their names.
///
/// `pool` is empty, "cls" (the first token) or "mean" (of the tokens that the attention mask keeps), and applies to
/// each float output [rows, tokens, features]. `normalize` then scales the vectors of each float output to length 1.
/// Throws for another `pool`, or if no output suits.
void append_embedding(onnx::Imported& model, std::string_view pool, bool normalize);

}  // namespace muster

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include "onnx/import.hpp"

namespace muster::tasks {

/// Appends the nodes that turn hidden states into embeddings, so that they run on the device. Outputs keep their names.
///
/// `pool` is empty, "cls" (the first token that is no padding) or "mean" (of all those), perhaps with a colon and a
/// TokenMask. It applies to each float output [rows, tokens, features]. `normalize` then scales the vectors of each
/// float output to length 1. Throws for another `pool`, if no output suits, or if the mask is in doubt.
void append_embedding(onnx::Imported& model, std::string_view pool, bool normalize);

/// The tokens that are no padding: those where an input has a value, or those where it has not.
struct TokenMask {
    std::string input;
    double value = 0;
    bool keeps_equal = false;
};

/// From "valid=1" or "ids!=0"; nothing for "all". Throws for anything else.
std::optional<TokenMask> parse_token_mask(std::string_view text);

/// The mask that the model's attention obeys, or else its input `attention_mask`; nothing if no input could be a mask.
/// Throws if that leaves a doubt, with an example that begins with `pool`.
std::optional<TokenMask> find_token_mask(const onnx::Imported& model, std::string_view pool);

}  // namespace muster::tasks

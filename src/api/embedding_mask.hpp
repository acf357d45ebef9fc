#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "onnx/import.hpp"

namespace muster {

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

}  // namespace muster

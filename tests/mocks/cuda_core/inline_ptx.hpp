#pragma once

#include <string>

namespace mock {

/// A preprocessed text with each asm statement as a call into ptx.inc, whose arguments are the instruction's operands.
std::string with_ptx_as_calls(std::string text);

}  // namespace mock

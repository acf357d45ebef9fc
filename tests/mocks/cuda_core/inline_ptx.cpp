#include "mocks/cuda_core/inline_ptx.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

namespace mock {
namespace {

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }

struct Statement {
    std::string instruction;
    std::vector<std::string> operands;
    size_t end = 0;  ///< after its closing parenthesis
};

/// From its opening parenthesis: strings up to the first colon, and then an expression in each pair of parentheses.
Statement parse(const std::string& text, size_t at) {
    Statement statement;
    bool has_met_colon = false;
    size_t operand_start = 0;
    for (int depth = 0; statement.end == 0; ++at) {
        if (text.at(at) == '"') {
            const size_t close = text.find('"', at + 1);
            if (!has_met_colon) statement.instruction += text.substr(at + 1, close - at - 1);
            at = close;
        }
        has_met_colon |= text[at] == ':';
        if (text[at] == '(' && ++depth == 2) operand_start = at;
        if (text[at] != ')') continue;
        if (--depth == 1) statement.operands.push_back(text.substr(operand_start, at + 1 - operand_start));
        if (depth == 0) statement.end = at + 1;
    }
    return statement;
}

std::string call_of(const Statement& statement) {
    const std::string& instruction = statement.instruction;
    size_t at = instruction.find_first_of(" ;");
    std::string call = "mock::ptx::" + instruction.substr(0, at) + '(';
    std::ranges::replace(call, '.', '_');
    for (const char* comma = ""; at < instruction.size(); ++at) {
        if (!is_digit(instruction[at]) || is_digit(instruction[at - 1])) continue;
        const int number = std::stoi(instruction.substr(at));
        call += comma + (instruction[at - 1] == '%' ? statement.operands.at(number) : std::to_string(number));
        comma = ", ";
    }
    return call + ')';
}

}  // namespace

std::string with_ptx_as_calls(std::string text) {
    for (const char* keyword : {" asm volatile(", " asm("}) {
        for (size_t at = 0; (at = text.find(keyword, at)) != std::string::npos; ++at) {
            const Statement statement = parse(text, text.find('(', at));
            text.replace(at + 1, statement.end - at - 1, call_of(statement));
        }
    }
    return text;
}

}  // namespace mock

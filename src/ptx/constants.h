#pragma once

#include <cstdint>
#include <string_view>

#include "ptx/lexer.h"
#include "ptx/module.h"

namespace kvet::ptx {

// A constant expression, as a literal operand.
Operand parse_constant(Lexer& lexer);
std::int64_t parse_integer(Lexer& lexer);

// The "+ 8" or "- 8" that may follow a name; 0 if there is none.
std::int64_t parse_offset(Lexer& lexer);

// An integer expression from 0 to `largest`. `what` names it in an error.
std::uint64_t parse_size(Lexer& lexer, std::string_view what, std::uint64_t largest);

// One integer token, for where an operator could not be told from what follows, as in %r<8>.
std::uint32_t parse_count(Lexer& lexer, std::string_view what);

}  // namespace kvet::ptx

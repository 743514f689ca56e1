#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ptx/lexer.h"
#include "ptx/locations.h"
#include "ptx/module.h"
#include "ptx/names.h"

// What the parts of the parser share.
namespace kvet::ptx {

struct Context {
  explicit Context(std::string_view text) : lexer(text), names(lexer) {}

  Lexer lexer;
  Names names;
  LocationTable locations;
  Module module;
  // Totals so far, held against the limits.
  std::size_t instructions = 0;
  std::size_t operands = 0;
  std::uint64_t initial_bytes = 0;
};

// declarations.cpp
bool at_declaration(const Lexer& lexer);
Linkage parse_linkage(Lexer& lexer);
// A whole statement. `function` is null at module scope.
void parse_declaration(Context& context, Linkage linkage, Function* function);
// A list in parentheses, declared in the current scope; empty if there are no parentheses.
std::vector<Operand> parse_parameters(Context& context, Function& function);
std::vector<Directive> parse_function_directives(Lexer& lexer);
std::vector<std::string> parse_pragma(Lexer& lexer);

// operands.cpp. A name that nothing in sight declares comes back as a kLabel with that `name`.
Operand parse_operand(Context& context, Function& function, Instruction& instruction);

// body.cpp: from the opening brace to the closing one.
void parse_body(Context& context, Function& function);

}  // namespace kvet::ptx

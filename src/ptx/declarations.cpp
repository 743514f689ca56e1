#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "ptx/constants.h"
#include "ptx/context.h"
#include "ptx/parser.h"

namespace kvet::ptx {
namespace {

using Kind = Operand::Kind;

// What the directives before a name say.
struct Specifiers {
  bool is_register = false;
  std::uint32_t elements = 1;  // .v2, .v4
  Variable variable;
};

// Extents of an array, outermost first; a vector's length is the last. 0 stands for [].
using Extents = std::vector<std::uint64_t>;

std::optional<Space> space_ahead(const Lexer& lexer) {
  if (!lexer.at(Token::Kind::kDirective)) return std::nullopt;
  const std::string_view name = lexer.peek().text.substr(1);
  return space_named(name.substr(0, name.find(':')));
}

std::uint32_t parse_alignment(Lexer& lexer) {
  const std::uint32_t alignment = parse_count(lexer, "an alignment");
  if (!std::has_single_bit(alignment)) {
    lexer.fail(fmt::format("the alignment {} is not a power of two", alignment));
  }
  return alignment;
}

bool parse_managed_attribute(Lexer& lexer) {
  bool managed = false;
  lexer.expect("(");
  do {
    managed |= lexer.expect(Token::Kind::kDirective, "an attribute") == ".managed";
    if (lexer.at("(")) lexer.skip_bracketed("(", ")");
  } while (lexer.accept(","));
  lexer.expect(")");
  return managed;
}

Specifiers parse_specifiers(Lexer& lexer) {
  if (!at_declaration(lexer)) lexer.fail_expecting("a state space");
  Specifiers result{.is_register = lexer.at(".reg")};
  Variable& variable = result.variable;
  variable.space = space_ahead(lexer).value_or(Space::kGeneric);
  variable.ptx_line = lexer.next().line;
  std::optional<Type> type;
  while (lexer.at(Token::Kind::kDirective)) {
    const std::string_view word = lexer.next().text;
    if (word == ".align") {
      variable.alignment = parse_alignment(lexer);
    } else if (word == ".ptr") {  // the space and alignment after it are those of the pointee
      if (space_ahead(lexer)) lexer.next();
      if (lexer.accept(".align")) parse_alignment(lexer);
    } else if (word == ".attribute") {
      variable.managed = parse_managed_attribute(lexer);
    } else if (word == ".v2" || word == ".v4" || word == ".v8") {
      result.elements = word[2] - '0';
    } else if (!type && type_named(word.substr(1))) {
      type = type_named(word.substr(1));
    } else {
      lexer.fail(fmt::format("{} has no place in this declaration", quote(word)));
    }
  }
  if (!type) lexer.fail_expecting("a type");
  variable.type = *type;
  variable.alignment = std::max(variable.alignment, bytes_of(*type) * result.elements);
  return result;
}

class InitialiserParser {
 public:
  InitialiserParser(Context& context, Variable& variable)
      : context_(context), lexer_(context.lexer), variable_(variable) {}

  // Reads an array of `extents` whose items take `stride` bytes; returns how many it had.
  std::uint64_t parse_array(std::span<const std::uint64_t> extents, std::uint64_t stride,
                            std::uint64_t offset) {
    lexer_.expect("{");
    std::uint64_t count = 0;
    for (; !lexer_.accept("}"); ++count) {
      if (count > 0) lexer_.expect(",");
      if (count == (extents[0] != 0 ? extents[0] : kMaxVariableBytes / stride)) {
        lexer_.fail(
            fmt::format("{} has more than {} initial values", quote(variable_.name), count));
      }
      if (extents.size() == 1) {
        parse_scalar(offset + count * stride);
      } else {
        parse_array(extents.subspan(1), stride / extents[1], offset + count * stride);
      }
    }
    return count;
  }

  void parse_scalar(std::uint64_t offset) {
    const unsigned bytes = bytes_of(variable_.type);
    grow(offset + bytes);
    Relocation relocation{.offset = offset,
                          .bytes = static_cast<std::uint8_t>(std::min(bytes, 8U))};
    Operand value = parse_value(relocation);
    if (value.kind == Kind::kInteger && lexer_.accept("(")) {  // 0xff00(x) picks a byte of x
      const auto mask = static_cast<std::uint64_t>(value.value);
      relocation.bytes = 1;
      relocation.shift = std::countr_zero(mask) % 64;
      if (mask >> relocation.shift != 0xff) {
        lexer_.fail(fmt::format("the mask {:#x} does not select one byte", mask));
      }
      value = parse_value(relocation);
      lexer_.expect(")");
    }
    if (!value.is_literal()) {
      relocation.target = std::move(value);
      variable_.relocations.push_back(std::move(relocation));
      return;
    }
    const std::uint64_t bits = relocation.shift == 0 ? value.literal_bits(variable_.type)
                                                     : value.value >> relocation.shift;
    for (unsigned i = 0; i < relocation.bytes; ++i) variable_.initial[offset + i] = bits >> (8 * i);
  }

 private:
  void grow(std::uint64_t size) {
    context_.initial_bytes += size - variable_.initial.size();
    if (context_.initial_bytes > kMaxInitialBytes) {
      lexer_.fail(fmt::format("initial values exceed the limit of {} bytes", kMaxInitialBytes));
    }
    variable_.initial.resize(size);
  }

  Operand parse_value(Relocation& relocation) {
    if (!lexer_.at(Token::Kind::kWord) || lexer_.at("WARP_SZ")) return parse_constant(lexer_);
    std::string_view name = lexer_.next().text;
    relocation.generic = name == "generic" && lexer_.accept("(");
    if (relocation.generic) name = lexer_.expect(Token::Kind::kWord, "a variable");
    const Symbol* symbol = context_.names.find(name);
    if (symbol == nullptr || symbol->kind == Kind::kRegister) {
      lexer_.fail(fmt::format("{} is not a declared variable or function", quote(name)));
    }
    if (relocation.generic) lexer_.expect(")");
    return {.kind = symbol->kind, .index = symbol->index, .value = parse_offset(lexer_)};
  }

  Context& context_;
  Lexer& lexer_;
  Variable& variable_;
};

Extents parse_extents(Lexer& lexer, std::uint32_t vector_length) {
  Extents extents;
  while (lexer.accept("[")) {
    extents.push_back(lexer.at("]") ? 0 : parse_size(lexer, "an array's size", kMaxVariableBytes));
    if (extents.size() > 1 && extents.back() == 0) lexer.fail("an inner array has no size");
    if (extents.size() > kMaxNesting) {
      lexer.fail(fmt::format("an array has more than the limit of {} dimensions", kMaxNesting));
    }
    lexer.expect("]");
  }
  if (vector_length > 1) extents.push_back(vector_length);
  return extents;
}

std::uint64_t size_of(const Lexer& lexer, const Variable& variable,
                      std::span<const std::uint64_t> extents) {
  std::uint64_t size = bytes_of(variable.type);
  for (const std::uint64_t extent : extents) {
    if (size != 0 && extent > kMaxVariableBytes / size) {
      lexer.fail(fmt::format("{} is larger than the limit of {} bytes", quote(variable.name),
                             kMaxVariableBytes));
    }
    size *= extent;
  }
  return size;
}

void parse_initialiser(Context& context, Variable& variable, const Extents& extents) {
  if (variable.type >= Type::kTexref) return context.lexer.skip_bracketed("{", "}");
  if (variable.space != Space::kGlobal && variable.space != Space::kConst) {
    context.lexer.fail(fmt::format("{} is in {} memory, which cannot have initial values",
                                   quote(variable.name), name_of(variable.space)));
  }
  InitialiserParser parser(context, variable);
  if (extents.empty()) return parser.parse_scalar(0);
  const std::uint64_t stride = size_of(context.lexer, variable, std::span(extents).subspan(1));
  const std::uint64_t count = parser.parse_array(extents, stride, 0);
  if (extents[0] == 0) variable.size = count * stride;
}

// A module may declare a variable .extern any number of times, and define it once.
Operand parse_variable(Context& context, const Specifiers& specifiers, std::string_view name,
                       Function* function) {
  std::vector<Variable>& variables = function ? function->variables : context.module.variables;
  Variable variable = specifiers.variable;
  variable.name = name;
  const Extents extents = parse_extents(context.lexer, specifiers.elements);
  variable.size = size_of(context.lexer, variable, extents);

  Symbol symbol{function ? Kind::kFunctionVariable : Kind::kModuleVariable,
                static_cast<std::uint32_t>(variables.size()), variable.type};
  const Symbol* earlier = function ? nullptr : context.names.find_in_module(name);
  const bool is_extern = variable.linkage == Linkage::kExtern;
  if (earlier != nullptr && earlier->kind == symbol.kind &&
      (is_extern || variables[earlier->index].linkage == Linkage::kExtern)) {
    symbol = *earlier;
  } else {
    context.names.declare(name, symbol);
    variables.push_back(variable);
  }
  if (context.lexer.accept("=")) parse_initialiser(context, variable, extents);
  if (!is_extern) variables[symbol.index] = std::move(variable);
  return {.kind = symbol.kind, .index = symbol.index};
}

Symbol register_symbol(const Specifiers& specifiers) {
  return {Kind::kRegister, kNone, specifiers.variable.type, specifiers.elements};
}

}  // namespace

bool at_declaration(const Lexer& lexer) { return lexer.at(".reg") || space_ahead(lexer); }

Linkage parse_linkage(Lexer& lexer) {
  if (lexer.accept(".visible")) return Linkage::kVisible;
  if (lexer.accept(".weak")) return Linkage::kWeak;
  if (lexer.accept(".common")) return Linkage::kCommon;
  return lexer.accept(".extern") ? Linkage::kExtern : Linkage::kInternal;
}

void parse_declaration(Context& context, Linkage linkage, Function* function) {
  Lexer& lexer = context.lexer;
  Specifiers specifiers = parse_specifiers(lexer);
  specifiers.variable.linkage = linkage;
  if (specifiers.is_register && function == nullptr) {
    lexer.fail("registers cannot be declared outside a function");
  }
  do {
    const std::string_view name = lexer.expect(Token::Kind::kWord, "a name");
    if (!specifiers.is_register) {
      parse_variable(context, specifiers, name, function);
    } else if (lexer.accept("<")) {
      context.names.declare_range(name, parse_count(lexer, "a number of registers"),
                                  register_symbol(specifiers));
      lexer.expect(">");
    } else {
      context.names.declare(name, register_symbol(specifiers));
    }
  } while (lexer.accept(","));
  lexer.expect(";");
}

std::vector<Operand> parse_parameters(Context& context, Function& function) {
  Lexer& lexer = context.lexer;
  std::vector<Operand> parameters;
  if (!lexer.accept("(")) return parameters;
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    if (!lexer.at(".param") && (function.is_kernel || !lexer.at(".reg"))) {
      lexer.fail_expecting("a parameter");
    }
    const Specifiers specifiers = parse_specifiers(lexer);
    const std::string_view name = lexer.expect(Token::Kind::kWord, "a parameter's name");
    if (specifiers.is_register) {
      Symbol symbol = register_symbol(specifiers);
      parameters.push_back(context.names.use(name, symbol, function));
      context.names.declare(name, symbol);
    } else {
      parameters.push_back(parse_variable(context, specifiers, name, &function));
    }
  }
  return parameters;
}

std::vector<std::string> parse_pragma(Lexer& lexer) {
  std::vector<std::string> texts;
  do {
    texts.push_back(lexer.expect_string());
  } while (lexer.accept(","));
  lexer.expect(";");
  return texts;
}

std::vector<Directive> parse_function_directives(Lexer& lexer) {
  std::vector<Directive> directives;
  // A declaration's semicolon is optional, so the module's next item can also end the list.
  const auto at_next_item = [&] {
    return at_declaration(lexer) || lexer.at(".entry") || lexer.at(".func") ||
           lexer.at(".visible") || lexer.at(".weak") || lexer.at(".extern") || lexer.at(".alias");
  };
  while (lexer.at(Token::Kind::kDirective) && !at_next_item()) {
    if (lexer.accept(".pragma")) {
      parse_pragma(lexer);
      continue;
    }
    Directive& directive = directives.emplace_back();
    directive.name = lexer.next().text.substr(1);
    if (!lexer.at(Token::Kind::kNumber)) continue;
    do {
      directive.values.push_back(parse_count(lexer, "a directive's value"));
    } while (lexer.accept(","));
  }
  return directives;
}

}  // namespace kvet::ptx

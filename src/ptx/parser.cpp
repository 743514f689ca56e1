#include "ptx/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "ptx/constants.h"
#include "ptx/context.h"

namespace kvet::ptx {
namespace {

using Kind = Operand::Kind;

// The digits at the start of `text`; 0 if there are none.
unsigned leading_number(std::string_view text) {
  unsigned value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

class ModuleParser {
 public:
  explicit ModuleParser(std::string_view text) : context_(text) {}

  Module parse() {
    parse_version();
    while (!lexer_.at(Token::Kind::kEnd)) parse_item();
    if (module_.target.empty()) lexer_.fail("the module has no .target");
    follow_aliases();
    context_.locations.move_into(module_);
    return std::move(module_);
  }

 private:
  void parse_version() {
    lexer_.expect(".version");
    const std::string_view version = lexer_.expect(Token::Kind::kNumber, "a version");
    const std::size_t dot = version.find('.');
    if (dot == std::string_view::npos) {
      lexer_.fail(fmt::format("the version {} has no minor part", quote(version)));
    }
    module_.version_major = leading_number(version);
    module_.version_minor = leading_number(version.substr(dot + 1));
  }

  void parse_target() {
    do {
      const std::string_view word = lexer_.expect(Token::Kind::kWord, "a target");
      if (word.starts_with("sm_") || word.starts_with("compute_")) {
        module_.target = word;
        module_.architecture = leading_number(word.substr(word.find('_') + 1));
      }
    } while (lexer_.accept(","));
  }

  void parse_address_size() {
    module_.address_bits = parse_count(lexer_, "an address size");
    if (module_.address_bits != 32 && module_.address_bits != 64) {
      lexer_.fail(fmt::format("the address size is {}, not 32 or 64", module_.address_bits));
    }
  }

  void parse_item() {
    if (lexer_.accept(".target")) return parse_target();
    if (lexer_.accept(".address_size")) return parse_address_size();
    if (lexer_.accept(".file")) return context_.locations.parse_file(lexer_);
    if (lexer_.accept(".pragma")) {
      parse_pragma(lexer_);
      return;
    }
    if (lexer_.accept(".alias")) return parse_alias();
    if (lexer_.accept(";")) return;
    if (lexer_.accept(".loc")) {
      context_.locations.parse_location(lexer_);
      return;
    }
    if (lexer_.accept(".section")) {
      lexer_.next();
      return lexer_.skip_bracketed("{", "}");
    }
    const Linkage linkage = parse_linkage(lexer_);
    if (lexer_.at(".entry") || lexer_.at(".func")) return parse_function(linkage);
    if (!at_declaration(lexer_)) lexer_.fail_expecting("a function, a variable or a directive");
    parse_declaration(context_, linkage, nullptr);
  }

  void parse_function(Linkage linkage) {
    Function function{.is_kernel = lexer_.at(".entry"), .linkage = linkage};
    function.ptx_line = lexer_.next().line;
    if (lexer_.accept(".attribute")) lexer_.skip_bracketed("(", ")");
    context_.names.open_scope();
    if (!function.is_kernel) function.returns = parse_parameters(context_, function);
    const std::string_view name = lexer_.expect(Token::Kind::kWord, "a function's name");
    function.name = name;
    const std::uint32_t index = declare_function(name);
    function.parameters = parse_parameters(context_, function);
    function.directives = parse_function_directives(lexer_);
    function.max_threads = extent_of(function, "maxntid");
    function.required_threads = extent_of(function, "reqntid");
    function.is_defined = lexer_.at("{");
    if (function.is_defined) {
      if (module_.functions[index].is_defined) {
        throw ParseError(function.ptx_line, fmt::format("{} is defined twice", quote(name)));
      }
      parse_body(context_, function);
    }
    context_.names.close_scope();
    if (!module_.functions[index].is_defined) module_.functions[index] = std::move(function);
  }

  std::uint32_t declare_function(std::string_view name) {
    const Symbol* earlier = context_.names.find_in_module(name);
    if (earlier != nullptr && earlier->kind == Kind::kFunction) return earlier->index;
    const auto index = static_cast<std::uint32_t>(module_.functions.size());
    context_.names.declare_in_module(name, {Kind::kFunction, index});
    module_.functions.emplace_back();
    return index;
  }

  std::optional<Extent> extent_of(const Function& function, std::string_view name) const {
    const auto found = std::ranges::find(function.directives, name, &Directive::name);
    if (found == function.directives.end()) return std::nullopt;
    if (found->values.empty() || found->values.size() > 3) {
      lexer_.fail(fmt::format(".{} takes 1 to 3 values, not {}", name, found->values.size()));
    }
    Extent extent{1, 1, 1};
    std::ranges::copy(found->values, extent.begin());
    return extent;
  }

  std::uint32_t parse_function_name(bool defined) {
    const std::string_view name = lexer_.expect(Token::Kind::kWord, "a function");
    const Symbol* symbol = context_.names.find_in_module(name);
    if (symbol == nullptr || symbol->kind != Kind::kFunction ||
        (!defined && module_.functions[symbol->index].is_defined)) {
      lexer_.fail(fmt::format("{} is not a function that .alias can name here", quote(name)));
    }
    return symbol->index;
  }

  void parse_alias() {
    const std::uint32_t alias = parse_function_name(false);
    lexer_.expect(",");
    aliases_[alias] = parse_function_name(true);
    lexer_.expect(";");
  }

  // An alias is usually bound after its uses.
  void follow_aliases() {
    if (aliases_.empty()) return;
    for (Variable& variable : module_.variables) follow_aliases(variable);
    for (Function& function : module_.functions) {
      for (Variable& variable : function.variables) follow_aliases(variable);
      for (Instruction& instruction : function.body) {
        for (Operand& operand : instruction.operands) follow_aliases(operand);
      }
      for (std::vector<std::uint32_t>& targets : function.call_targets) {
        for (std::uint32_t& target : targets) follow_alias(target);
      }
    }
  }

  void follow_aliases(Variable& variable) const {
    for (Relocation& relocation : variable.relocations) follow_aliases(relocation.target);
  }

  void follow_aliases(Operand& operand) const {
    if (operand.kind == Kind::kFunction) follow_alias(operand.index);
    for (Operand& element : operand.elements) follow_aliases(element);
  }

  void follow_alias(std::uint32_t& function) const {
    if (const auto found = aliases_.find(function); found != aliases_.end()) {
      function = found->second;
    }
  }

  Context context_;
  Lexer& lexer_ = context_.lexer;
  Module& module_ = context_.module;
  std::unordered_map<std::uint32_t, std::uint32_t> aliases_;
};

}  // namespace

ParseError::ParseError(std::uint32_t line, const std::string& message)
    : std::runtime_error(fmt::format("PTX line {}: {}", line, message)), line_(line) {}

Module parse(std::string_view text) {
  if (text.size() > kMaxTextBytes) {
    throw ParseError(1, fmt::format("the text has {} bytes, more than the limit of {}", text.size(),
                                    kMaxTextBytes));
  }
  // PTX from a fat binary is padded with zeros.
  while (text.ends_with('\0')) text.remove_suffix(1);
  return ModuleParser(text).parse();
}

}  // namespace kvet::ptx

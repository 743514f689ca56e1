#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/lexer.h"
#include "ptx/module.h"

namespace kvet::ptx {

struct Symbol {
  Operand::Kind kind = Operand::Kind::kSink;
  std::uint32_t index = kNone;  // of a register: its first element, or kNone until first used
  Type type = Type::kB32;       // of a register's or a variable's elements
  std::uint32_t elements = 1;   // of a vector register
};

// The names in sight at one point of a module. Keys point into the module's text.
class Names {
 public:
  explicit Names(const Lexer& lexer) : lexer_(lexer), scopes_(1) {}

  void open_scope();
  void close_scope();

  void declare(std::string_view name, const Symbol& symbol);
  void declare_in_module(std::string_view name, const Symbol& symbol);
  // prefix0 to prefix<count - 1>, at no cost for those that are never used.
  void declare_range(std::string_view prefix, std::uint32_t count, const Symbol& symbol);

  // Holds one more name against the limit. Declaring a name does this; labels are kept elsewhere.
  void count_name();

  Symbol* find(std::string_view name);
  Symbol* find_in_module(std::string_view name);

  // The operand that a register or variable of `function`, or a name in the module, stands for.
  Operand use(std::string_view name, Symbol& symbol, Function& function) const;

 private:
  struct Range {
    std::uint32_t count;
    Symbol symbol;
  };
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    std::unordered_map<std::string_view, Range> ranges;
  };

  void declare_in(Scope& scope, std::string_view name, const Symbol& symbol);
  static Symbol* find_in(Scope& scope, std::string_view name);

  const Lexer& lexer_;
  std::vector<Scope> scopes_;
  std::size_t names_ = 0;
};

bool is_special_register(std::string_view name);

}  // namespace kvet::ptx

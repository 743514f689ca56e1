#include "ptx/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ptx/parser.h"

namespace kvet::ptx {

void Names::open_scope() {
  if (scopes_.size() > kMaxNesting) {
    lexer_.fail(fmt::format("scopes nest deeper than the limit of {}", kMaxNesting));
  }
  scopes_.emplace_back();
}

void Names::close_scope() { scopes_.pop_back(); }

void Names::declare(std::string_view name, const Symbol& symbol) {
  declare_in(scopes_.back(), name, symbol);
}

void Names::declare_in_module(std::string_view name, const Symbol& symbol) {
  declare_in(scopes_.front(), name, symbol);
}

void Names::declare_in(Scope& scope, std::string_view name, const Symbol& symbol) {
  count_name();
  if (name != "_" && !scope.symbols.emplace(name, symbol).second) {
    lexer_.fail(fmt::format("{} is declared twice", quote(name)));
  }
}

void Names::declare_range(std::string_view prefix, std::uint32_t count, const Symbol& symbol) {
  count_name();
  if (!scopes_.back().ranges.emplace(prefix, Range{count, symbol}).second) {
    lexer_.fail(fmt::format("the registers {} are declared twice", quote(prefix)));
  }
}

void Names::count_name() {
  if (++names_ > kMaxNames) {
    lexer_.fail(fmt::format("the module declares more than the limit of {} names", kMaxNames));
  }
}

Symbol* Names::find_in(Scope& scope, std::string_view name) {
  if (const auto found = scope.symbols.find(name); found != scope.symbols.end()) {
    return &found->second;
  }
  // A prefix may itself end in digits, so try each place where the number could start.
  std::uint64_t number = 0;
  std::uint64_t weight = 1;
  for (std::size_t start = name.size(); start-- > 1 && weight <= kNone; weight *= 10) {
    const char digit = name[start];
    if (digit < '0' || digit > '9') break;
    number += weight * (digit - '0');
    if (digit == '0' && weight > 1) continue;
    const auto range = scope.ranges.find(name.substr(0, start));
    if (range != scope.ranges.end() && number < range->second.count) {
      return &scope.symbols.emplace(name, range->second.symbol).first->second;
    }
  }
  return nullptr;
}

Symbol* Names::find(std::string_view name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (Symbol* symbol = find_in(*scope, name)) return symbol;
  }
  return nullptr;
}

Symbol* Names::find_in_module(std::string_view name) { return find_in(scopes_.front(), name); }

Operand Names::use(std::string_view name, Symbol& symbol, Function& function) const {
  if (symbol.kind == Operand::Kind::kRegister && symbol.index == kNone) {
    if (function.registers.size() + symbol.elements > kMaxRegisters) {
      lexer_.fail(fmt::format("{} uses more than the limit of {} registers", quote(function.name),
                              kMaxRegisters));
    }
    symbol.index = function.registers.size();
    function.registers.insert(function.registers.end(), symbol.elements,
                              {std::string(name), symbol.type});
  }
  if (symbol.elements == 1) return {.kind = symbol.kind, .index = symbol.index};
  Operand vector{.kind = Operand::Kind::kVector};
  for (std::uint32_t i = 0; i < symbol.elements; ++i) {
    vector.elements.push_back({.kind = symbol.kind, .index = symbol.index + i});
  }
  return vector;
}

bool is_special_register(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"%tid", "%ntid", "%ctaid", "%nctaid", "%laneid", "%warpid", "%nwarpid", "%warpsize", "%smid",
       "%nsmid", "%gridid", "%clusterid", "%nclusterid", "%is_explicit_cluster", "%total_smem_size",
       "%aggr_smem_size", "%dynamic_smem_size", "%current_graph_exec"});
  static constexpr auto kFamilies = std::to_array<std::string_view>(
      {"%lanemask_", "%cluster_", "%clock", "%globaltimer", "%pm", "%envreg", "%reserved_smem_"});
  return std::ranges::count(kNames, name) > 0 ||
         std::ranges::any_of(kFamilies, [&](auto family) { return name.starts_with(family); });
}

}  // namespace kvet::ptx

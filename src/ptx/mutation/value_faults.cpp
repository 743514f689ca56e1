// Faults in what an instruction computes.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "ptx/mutation/faults.h"

namespace kvet::ptx {
namespace {

using Kind = Operand::Kind;

// Each pair takes the same operands, types and modifiers.
struct Swap {
  std::string_view opcode;
  std::string_view part;
  std::string_view other;
};
constexpr Swap kSwaps[] = {{"add", "add", "sub"},  {"sub", "sub", "add"},  {"min", "min", "max"},
                           {"max", "max", "min"},  {"and", "and", "or"},   {"or", "or", "and"},
                           {"xor", "xor", "or"},   {"shl", "shl", "shr"},  {"rem", "rem", "div"},
                           {"sin", "sin", "cos"},  {"cos", "cos", "sin"},  {"sqrt", "sqrt", "rcp"},
                           {"lg2", "lg2", "ex2"},  {"abs", "abs", "neg"},  {"neg", "neg", "abs"},
                           {"shfl", "up", "down"}, {"shfl", "down", "up"}, {"shfl", "bfly", "down"},
                           {"vote", "any", "all"}, {"vote", "all", "any"}, {"atom", "min", "max"},
                           {"atom", "max", "min"}, {"red", "min", "max"},  {"red", "max", "min"}};
// Integer comparisons have their bounds shifted instead.
constexpr Swap kFloatSwaps[] = {
    {"mul", "mul", "add"},  {"setp", "lt", "le"},   {"setp", "le", "lt"},   {"setp", "gt", "ge"},
    {"setp", "ge", "gt"},   {"setp", "ltu", "leu"}, {"setp", "leu", "ltu"}, {"setp", "gtu", "geu"},
    {"setp", "geu", "gtu"}, {"setp", "eq", "neu"},  {"setp", "neu", "eq"}};

// A pointer that moves the wrong way is a fault that any check finds.
bool makes_address(const Target& target) {
  if (target.instruction.opcode != "add" || bits_of(target.type()) != 64) return false;
  return std::ranges::any_of(target.function.body, [&](const Instruction& user) {
    return std::ranges::any_of(user.operands, [&](const Operand& operand) {
      return operand.kind == Kind::kAddress && operand.elements[0].kind == Kind::kRegister &&
             operand.elements[0].index == target.operand(0).index;
    });
  });
}

Mutation renamed(const Target& target, const std::string& mnemonic, std::size_t operands) {
  const auto first = target.instruction.operands.begin();
  return Rewrite(target)
      .add(mnemonic, {first, first + operands})
      .described(fmt::format("{} becomes {}", target.instruction.mnemonic, mnemonic));
}

std::optional<Mutation> with_other_form(const Target& target) {
  const std::string_view type = name_of(target.type());
  const bool is_plain_float = target.type() == Type::kF32 || target.type() == Type::kF64;
  if (target.is("fma", 4)) return renamed(target, fmt::format("mul.{}", type), 3);
  if (target.is("mad", 4)) return renamed(target, *with_part(target.instruction, "mad", "mul"), 3);
  if (target.is("div", 3))
    return renamed(target, fmt::format("{}.{}", is_plain_float ? "mul" : "rem", type), 3);
  if (target.is("mul", 3) && target.instruction.has("lo"))
    return renamed(target, fmt::format("add.{}", type), 3);
  if (target.is("shr", 3))
    return renamed(target, fmt::format("shl.b{}", bits_of(target.type())), 3);
  if (target.is("rsqrt", 2)) return renamed(target, fmt::format("sqrt.rn.{}", type), 2);
  if ((target.is("rcp", 2) || target.is("ex2", 2) || target.is("tanh", 2)) && is_plain_float)
    return renamed(target, fmt::format("mov.{}", type), 2);
  return std::nullopt;
}

Mutation with_operand(const Target& target, std::size_t index, std::int64_t value,
                      const std::string& words) {
  Instruction changed = target.instruction;
  changed.operands[index].value = value;
  return Rewrite(target).add(changed).described(fmt::format("in {}, {}", changed.mnemonic, words));
}

template <class Float, class Bits>
void change_float(const Target& target, std::size_t index, std::vector<Mutation>& mutations) {
  const auto value = std::bit_cast<Float>(static_cast<Bits>(target.operand(index).value));
  std::vector<Float> others = {value * Float{1.01}, value * Float{0.1}};
  if (value == 0) others = {Float{1}, Float{1e-3}};
  if (!std::isfinite(value)) others = {Float{0}};
  for (const Float other : others) {
    mutations.push_back(with_operand(target, index, std::bit_cast<Bits>(other),
                                     fmt::format("{:g} becomes {:g}", value, other)));
  }
}

// Not the names of barriers, member masks, or arguments that select a form of the instruction.
bool is_plain_integer(const Target& target, std::size_t index) {
  constexpr std::array<std::string_view, 16> kComputing = {
      "add", "sub", "mul", "mad", "div", "rem", "min",  "max",
      "and", "or",  "xor", "shl", "shr", "mov", "selp", "st"};
  const std::string& opcode = target.instruction.opcode;
  if (opcode == "shfl") return index == 2;
  return is_scalar_integer(target.type()) &&
         (std::ranges::count(kComputing, opcode) > 0 || opcode == "atom" || opcode == "red");
}

}  // namespace

std::vector<Mutation> change_operator(const Target& target) {
  const Instruction& instruction = target.instruction;
  if (makes_address(target)) return {};
  std::vector<Mutation> mutations;
  const auto try_swap = [&](const Swap& swap) {
    if (swap.opcode != instruction.opcode) return;
    if (const auto mnemonic = with_part(instruction, swap.part, swap.other))
      mutations.push_back(renamed(target, *mnemonic, instruction.operands.size()));
  };
  std::ranges::for_each(kSwaps, try_swap);
  if (is_float(target.type())) std::ranges::for_each(kFloatSwaps, try_swap);
  if (auto other = with_other_form(target)) mutations.push_back(std::move(*other));
  return mutations;
}

std::vector<Mutation> change_constant(const Target& target) {
  std::vector<Mutation> mutations;
  for (std::size_t index = 0; index < target.instruction.operands.size(); ++index) {
    const Operand& operand = target.operand(index);
    const std::int64_t value = operand.value;
    const auto plus = [&](std::int64_t step) {
      return static_cast<std::int64_t>(static_cast<std::uint64_t>(value) + step);
    };
    if (operand.kind == Kind::kFloat32) {
      change_float<float, std::uint32_t>(target, index, mutations);
    } else if (operand.kind == Kind::kFloat64) {
      change_float<double, std::uint64_t>(target, index, mutations);
    } else if (operand.kind == Kind::kInteger && is_plain_integer(target, index)) {
      // One byte more or less in an address is only ever misaligned.
      const bool counts_bytes =
          makes_address(target) || (target.instruction.has("wide") && value % 2 == 0);
      const std::int64_t unit = counts_bytes ? 4 : 1;
      for (const std::int64_t other : {plus(unit), plus(-unit)}) {
        mutations.push_back(
            with_operand(target, index, other, fmt::format("{} becomes {}", value, other)));
      }
    } else if (operand.kind == Kind::kAddress && value != 0 && !target.instruction.has("param")) {
      const std::int64_t other = plus(bytes_of(target.type()));
      mutations.push_back(with_operand(target, index, other,
                                       fmt::format("the offset {} becomes {}", value, other)));
    }
  }
  return mutations;
}

}  // namespace kvet::ptx

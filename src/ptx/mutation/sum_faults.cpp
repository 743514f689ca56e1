// Faults in how contributions are gathered.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/mutation/faults.h"

namespace kvet::ptx {
namespace {

// Adds what an atomic instruction does between its load and its store.
bool add_update(Rewrite& rewrite, const Target& target, const Operand& updated, const Operand& old,
                std::span<const Operand> given) {
  const Instruction& atomic = target.instruction;
  const std::string_view type = name_of(target.type());
  const std::string bits = fmt::format("b{}", bits_of(target.type()));
  for (const char* operation : {"add", "min", "max", "and", "or", "xor"}) {
    if (!atomic.has(operation)) continue;
    rewrite.add(fmt::format("{}.{}", operation, type), {updated, old, given[0]});
    return true;
  }
  if (atomic.has("exch")) {
    rewrite.add("mov." + bits, {updated, given[0]});
    return true;
  }
  const Operand condition = rewrite.temporary(Type::kPred);
  if (atomic.has("cas") && given.size() > 1) {
    rewrite.add("setp.eq." + bits, {condition, old, given[0]})
        .add("selp." + bits, {updated, given[1], old, condition});
    return true;
  }
  if (!atomic.has("inc")) return false;
  rewrite.add("setp.ge.u32", {condition, old, given[0]})
      .add("add.u32", {updated, old, integer_literal(1)})
      .add("selp.b32", {updated, integer_literal(0), updated, condition});
  return true;
}

// Whether the result comes round a loop to be added to again, or joins another lane's sum.
bool is_running_sum(const Target& target) {
  const std::span<const Operand> sources = sources_of(target.instruction);
  const auto addends = target.instruction.opcode == "fma" ? sources.last(1) : sources;
  for (const std::uint32_t addend : registers_in(addends)) {
    for (const std::uint32_t maker : target.flow.definitions(addend)) {
      if (target.function.body[maker].opcode == "shfl") return true;
    }
  }
  bool feeds_itself = false;
  target.flow.trace(registers_in(addends), [&](std::uint32_t maker) {
    feeds_itself |= maker == target.index;
    const std::string& opcode = target.function.body[maker].opcode;
    return opcode == "add" || opcode == "fma" || opcode == "mov" || opcode == "selp";
  });
  return feeds_itself;
}

}  // namespace

std::vector<Mutation> split_atomic(const Target& target) {
  const Instruction& atomic = target.instruction;
  if (atomic.opcode != "atom" && atomic.opcode != "red") return {};
  const std::span<const Operand> sources =
      std::span(atomic.operands).subspan(atomic.opcode == "atom" && !atomic.operands.empty());
  if (sources.size() < 2 || sources[1].kind == Operand::Kind::kVector ||
      bits_of(target.type()) > 64)
    return {};
  std::string access = fmt::format("b{}", bits_of(target.type()));
  for (const std::string& modifier : atomic.modifiers) {
    if (modifier == "global" || modifier.starts_with("shared")) access.insert(0, modifier + ".");
  }
  Rewrite rewrite(target);
  const Operand old = rewrite.temporary(target.type());
  const Operand updated = rewrite.temporary(target.type());
  rewrite.add("ld." + access, {old, sources[0]});
  if (!add_update(rewrite, target, updated, old, sources.subspan(1))) return {};
  rewrite.add("st." + access, {sources[0], updated});
  if (atomic.opcode == "atom" && target.operand(0).kind == Operand::Kind::kRegister)
    rewrite.add(fmt::format("mov.b{}", bits_of(target.type())), {target.operand(0), old});
  return {rewrite.described(atomic.mnemonic + " becomes a load and a store")};
}

std::vector<Mutation> narrow_accumulator(const Target& target) {
  const bool is_double = target.type() == Type::kF64;
  if ((!target.is("add", 3) && !target.is("fma", 4)) ||
      (target.type() != Type::kF32 && !is_double) || !is_running_sum(target))
    return {};
  const std::string_view wide = name_of(target.type());
  const Type narrow = is_double ? Type::kF32 : Type::kF16;
  Rewrite rewrite(target);
  const Operand rounded = rewrite.temporary(narrow);
  rewrite.add(target.instruction)
      .add(fmt::format("cvt.rn.{}.{}", name_of(narrow), wide), {rounded, target.operand(0)})
      .add(fmt::format("cvt.{}.{}", wide, name_of(narrow)), {target.operand(0), rounded});
  return {rewrite.described(fmt::format("the sum that {} makes is rounded to {}",
                                        target.instruction.mnemonic, name_of(narrow)))};
}

}  // namespace kvet::ptx

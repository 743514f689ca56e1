#include "fault/entries.h"

#include <algorithm>
#include <optional>

#include "ptx/flow.h"

namespace kvet::fault {
namespace {

// PTX lets nothing stand between a call and the passing of its values, nor guard that.
bool is_part_of_a_call(const ptx::Function& function, const ptx::Instruction& instruction) {
  if (instruction.opcode == "call") return true;
  if (!instruction.has("param") && !instruction.has("param::func")) return false;
  if (instruction.opcode == "st") return true;
  if (instruction.opcode != "ld" || instruction.operands.size() < 2 ||
      instruction.operands[1].elements.empty()) {
    return false;
  }
  const ptx::Operand& base = instruction.operands[1].elements[0];
  return !function.is_kernel ||
         (base.kind == ptx::Operand::Kind::kFunctionVariable &&
          std::ranges::count(function.parameters, base.index, &ptx::Operand::index) == 0);
}

// What is stored, and not a stride, a cache policy or a value to compare; or a jump's index.
std::optional<std::size_t> operand_read_as_result(const ptx::Instruction& instruction) {
  if (instruction.opcode == "brx") return 0;
  if (instruction.opcode == "atom") return instruction.has("cas") ? 3 : 2;
  if (instruction.has("16x32bx2") && instruction.has("st")) return 2;
  return is_store(instruction) ? std::optional<std::size_t>(1) : std::nullopt;
}

}  // namespace

bool is_branch(const ptx::Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  return opcode == "bra" || opcode == "brx" || opcode == "ret" || opcode == "exit";
}

bool is_decision(const ptx::Instruction& instruction) {
  return is_branch(instruction) && instruction.opcode != "brx" && instruction.guard != ptx::kNone;
}

bool is_store(const ptx::Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  return opcode == "st" || opcode == "red" || opcode == "atom" || opcode == "stmatrix" ||
         (opcode == "wmma" && instruction.has("store")) ||
         (opcode == "tcgen05" && instruction.has("st"));
}

std::vector<Entry> entries_of(const ptx::Function& function, const ptx::Instruction& instruction,
                              Target target) {
  using enum Entry::Role;
  if (is_part_of_a_call(function, instruction)) return {};
  const std::size_t results = instruction.operands.size() - ptx::sources_of(instruction).size();
  const std::optional<std::size_t> read_result = operand_read_as_result(instruction);
  std::vector<Entry> entries;
  std::uint32_t mention = 0;
  for (std::size_t index = 0; index < instruction.operands.size(); ++index) {
    const ptx::Operand& operand = instruction.operands[index];
    const Entry::Role role = index < results                                ? written
                             : operand.kind == ptx::Operand::Kind::kAddress ? address
                                                                            : read;
    const bool is_wanted =
        target == Target::source ? role != written : role == written || index == read_result;
    const bool is_cut =
        instruction.opcode == "st" && index == read_result && !instruction.types.empty();
    for (const std::uint32_t reg : ptx::registers_in({&operand, 1})) {
      unsigned bits = ptx::bits_of(function.registers[reg].type);
      if (is_wanted && bits <= 64) {
        if (is_cut) bits = std::min(bits, ptx::bits_of(instruction.types.back()));
        entries.push_back({role, reg, bits, mention});
      }
      ++mention;
    }
  }
  if (instruction.guard != ptx::kNone && (target == Target::source || is_decision(instruction)))
    entries.push_back({guard, instruction.guard, 1});
  return entries;
}

std::vector<std::uint32_t> first_numbers(const ptx::Module& module) {
  std::vector<std::uint32_t> numbers;
  std::uint32_t next = 0;
  for (const ptx::Function& function : module.functions) {
    numbers.push_back(next);
    next += function.body.size();
  }
  return numbers;
}

}  // namespace kvet::fault

#include "ptx/flow.h"

namespace kvet::ptx {
namespace {

bool has_result(const Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  if (instruction.operands.empty() || opcode == "brx" || opcode == "nanosleep") return false;
  if (opcode == "bar" || opcode == "barrier") return instruction.has("red");
  if (opcode == "tcgen05") return instruction.has("ld");
  const Operand::Kind kind = instruction.operands.front().kind;
  if (opcode == "call") return kind == Operand::Kind::kList;
  return kind == Operand::Kind::kRegister || kind == Operand::Kind::kVector ||
         kind == Operand::Kind::kPair;
}

Flow::Instructions targets_of(const Function& function, std::uint32_t index) {
  const Instruction& instruction = function.body[index];
  const std::string& opcode = instruction.opcode;
  Flow::Instructions targets;
  for (const Operand& operand : instruction.operands) {
    if (operand.kind == Operand::Kind::kLabel) targets.push_back(operand.index);
    if (operand.kind == Operand::Kind::kBranchTargets) {
      targets = function.branch_targets[operand.index];
    }
  }
  const bool leaves = opcode == "bra" || opcode == "brx" || opcode == "ret" || opcode == "exit";
  if (!leaves || instruction.guard != kNone) targets.push_back(index + 1);
  std::erase(targets, function.body.size());
  return targets;
}

std::vector<bool> flood(const std::vector<Flow::Instructions>& edges, Flow::Instructions pending,
                        const Flow::Filter& ends) {
  std::vector<bool> reached(edges.size());
  while (!pending.empty()) {
    const std::uint32_t from = pending.back();
    pending.pop_back();
    for (const std::uint32_t next : edges[from]) {
      if (reached[next]) continue;
      reached[next] = true;
      if (!ends || !ends(next)) pending.push_back(next);
    }
  }
  return reached;
}

}  // namespace

std::vector<std::uint32_t> registers_in(std::span<const Operand> operands) {
  std::vector<std::uint32_t> registers;
  for (const Operand& operand : operands) {
    if (operand.kind == Operand::Kind::kRegister) registers.push_back(operand.index);
    for (const std::uint32_t inner : registers_in(operand.elements)) registers.push_back(inner);
  }
  return registers;
}

std::span<const Operand> sources_of(const Instruction& instruction) {
  return std::span(instruction.operands).subspan(has_result(instruction) ? 1 : 0);
}

Flow::Flow(const Function& function)
    : function_(function),
      predecessors_(function.body.size()),
      definitions_(function.registers.size()) {
  for (std::uint32_t index = 0; index < function.body.size(); ++index) {
    successors_.push_back(targets_of(function, index));
    for (const std::uint32_t next : successors_.back()) predecessors_[next].push_back(index);
    const Instruction& instruction = function.body[index];
    if (!has_result(instruction)) continue;
    for (const std::uint32_t reg : registers_in(std::span(instruction.operands).first(1))) {
      definitions_[reg].push_back(index);
    }
  }
}

std::vector<bool> Flow::after(const Instructions& from, const Filter& ends) const {
  return flood(successors_, from, ends);
}

std::vector<bool> Flow::before(const Instructions& from, const Filter& ends) const {
  return flood(predecessors_, from, ends);
}

void Flow::trace(std::vector<std::uint32_t> registers, const Filter& visit) const {
  std::vector<bool> traced(definitions_.size());
  std::vector<bool> visited(successors_.size());
  while (!registers.empty()) {
    const std::uint32_t reg = registers.back();
    registers.pop_back();
    if (traced[reg]) continue;
    traced[reg] = true;
    for (const std::uint32_t index : definitions_[reg]) {
      if (visited[index]) continue;
      visited[index] = true;
      if (!visit(index)) continue;
      for (const std::uint32_t source : registers_in(sources_of(function_.body[index]))) {
        registers.push_back(source);
      }
    }
  }
}

}  // namespace kvet::ptx

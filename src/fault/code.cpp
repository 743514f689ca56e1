#include "fault/code.h"

#include <algorithm>

#include "fault/entries.h"
#include "fault/float_registers.h"
#include "ptx/flow.h"
#include "ptx/symbols.h"
#include "vgpu/decode/call_graph.h"
#include "vgpu/execute/source_line.h"

namespace kvet::fault {
namespace {

bool is_load(const ptx::Instruction& instruction) {
  return is_one_of(instruction.opcode, {"ld", "ldu", "ldmatrix", "atom", "cp"}) ||
         (instruction.opcode == "wmma" && instruction.has("load")) ||
         (instruction.opcode == "tcgen05" && (instruction.has("ld") || instruction.has("cp")));
}

bool is_product(const ptx::Instruction& instruction) {
  return is_one_of(instruction.opcode, {"mma", "wgmma"}) ||
         (is_one_of(instruction.opcode, {"wmma", "tcgen05"}) && instruction.has("mma"));
}

class Classifier {
 public:
  explicit Classifier(const ptx::Function& function)
      : function_(function), floats_(floats_in_registers(function)) {
    std::vector<std::uint32_t> addresses;
    for (const ptx::Instruction& instruction : function.body) {
      classes_.push_back(class_alone(instruction));
      for (const Entry& entry : entries_of(function, instruction, Target::source)) {
        if (entry.role == Entry::Role::address) addresses.push_back(entry.reg);
      }
    }
    ptx::Flow(function).trace(std::move(addresses), [&](std::uint32_t index) {
      if (classes_[index] != Class::integer) return false;
      classes_[index] = Class::address;
      return true;
    });
  }

  std::vector<Point> points(std::uint32_t index, Target target) const {
    std::vector<Point> points;
    for (const Entry& entry : entries_of(function_, function_.body[index], target)) {
      points.push_back({class_of(index, entry), static_cast<std::uint8_t>(entry.bits),
                        entry.role == Entry::Role::address ? std::uint8_t{0} : floats_[entry.reg]});
    }
    return points;
  }

 private:
  Class class_alone(const ptx::Instruction& instruction) const {
    if (is_branch(instruction)) return Class::branch;
    if (is_load(instruction)) return Class::load;
    if (is_store(instruction)) return Class::store;
    if (is_product(instruction)) return Class::tensor_core;
    const std::vector<Entry> results = entries_of(function_, instruction, Target::result);
    if (results.empty()) return Class::integer;
    const std::uint32_t result = results.front().reg;
    if (function_.registers[result].type == ptx::Type::kPred) return Class::predicate;
    const bool has_float_type = std::ranges::any_of(instruction.types, ptx::is_float);
    const bool only_moves =
        moved_operands(instruction) > 0 || std::ranges::all_of(instruction.types, ptx::is_untyped);
    return has_float_type || (only_moves && floats_[result] != 0) ? Class::floating_point
                                                                  : Class::integer;
  }

  Class class_of(std::uint32_t index, const Entry& entry) const {
    if (classes_[index] == Class::branch) return Class::branch;
    if (entry.role == Entry::Role::address) return Class::address;
    if (entry.bits == 1) return Class::predicate;
    const bool is_stored = entry.role == Entry::Role::read && is_store(function_.body[index]);
    return is_stored ? Class::store : classes_[index];
  }

  const ptx::Function& function_;
  std::vector<std::uint8_t> floats_;
  std::vector<Class> classes_;
};

}  // namespace

const Instruction* Code::find(std::uint32_t number) const {
  const auto found = std::ranges::lower_bound(instructions, number, {}, &Instruction::number);
  return found != instructions.end() && found->number == number ? &*found : nullptr;
}

Code describe(const ptx::Module& module, std::uint32_t kernel) {
  Code code{ptx::demangle(module.functions[kernel].name)};
  const std::vector<std::uint32_t> firsts = first_numbers(module);
  std::vector<std::uint32_t> functions = vgpu::CallGraph(module, kernel).functions;
  std::ranges::sort(functions);
  for (const std::uint32_t which : functions) {
    const ptx::Function& function = module.functions[which];
    Classifier classifier(function);
    for (std::uint32_t index = 0; index < function.body.size(); ++index) {
      const vgpu::Site site{&function, index};
      vgpu::SourceLine source = vgpu::source_line(module, {&site, 1});
      code.instructions.push_back({firsts[which] + index, function.body[index].mnemonic,
                                   std::move(source.file), source.line, source.ptx_line,
                                   classifier.points(index, Target::result),
                                   classifier.points(index, Target::source)});
    }
  }
  return code;
}

}  // namespace kvet::fault

// What the code says of how its threads share memory. It lets a race detector ignore the accesses
// that no write can meet, and tell data from the flags that order it.
#include <algorithm>
#include <map>

#include "ptx/flow.h"
#include "vgpu/decode/ir.h"
#include "vgpu/words.h"

namespace kvet::vgpu::ir {
namespace {

using ptx::Flow;
using ptx::Instruction;
using ptx::Space;

// In `if (x > *p) atomicMax(p, x)`, the atomic comes within this many instructions of the load.
constexpr std::uint32_t kPeekDistance = 8;

bool is_atomic(const Instruction& i) { return i.opcode == "atom" || i.opcode == "red"; }
bool is_load(const Instruction& i) { return i.opcode == "ld" || i.opcode == "ldu"; }

// The instructions of a function that may write to a space.
Flow::Instructions writes_to(Space space, const Program& program, const ptx::Function& function) {
  Flow::Instructions writes;
  for (const AccessSite& access : program.accesses) {
    const Site& site = program.sites[access.site];
    if (site.function == &function && access.kind != AccessKind::kRead &&
        (access.space == space || access.space == Space::kGeneric)) {
      writes.push_back(site.instruction);
    }
  }
  return writes;
}

const ptx::Operand* address_in(const Instruction& instruction) {
  const auto found =
      std::ranges::find(instruction.operands, ptx::Operand::Kind::kAddress, &ptx::Operand::kind);
  return found == instruction.operands.end() ? nullptr : &*found;
}

bool have_same_address(const Instruction& a, const Instruction& b) {
  const ptx::Operand* first = address_in(a);
  const ptx::Operand* second = address_in(b);
  return first != nullptr && second != nullptr && first->value == second->value &&
         first->elements[0].kind == second->elements[0].kind &&
         first->elements[0].index == second->elements[0].index;
}

std::uint32_t target_of(const Instruction& branch) {
  const bool has_label =
      !branch.operands.empty() && branch.operands[0].kind == ptx::Operand::Kind::kLabel;
  return has_label ? branch.operands[0].index : kNone;
}

bool stops_whole_block(const Instruction& i) {
  return (i.opcode == "bar" || i.opcode == "barrier") && i.has("sync") && !i.has("warp") &&
         !i.has("cluster") && i.operands.size() == 1 && i.guard == kNone;
}

class Survey {
 public:
  explicit Survey(const ptx::Function& function)
      : function_(function), body_(function.body), flow_(function) {}

  Flow::Instructions all(const std::function<bool(const Instruction&)>& wanted) const {
    Flow::Instructions found;
    for (std::uint32_t i = 0; i < body_.size(); ++i) {
      if (wanted(body_[i])) found.push_back(i);
    }
    return found;
  }

  // The instructions that can run between the same two barriers as a write to shared memory.
  std::vector<bool> beside_shared_writes(const Program& program) const {
    const auto is_barrier = [&](std::uint32_t i) { return stops_whole_block(body_[i]); };
    Flow::Instructions writes = writes_to(Space::kShared, program, function_);
    std::ranges::copy(all([](const Instruction& i) { return i.opcode == "call"; }),
                      std::back_inserter(writes));
    std::vector<bool> leads_to_write = flow_.before(writes, is_barrier);
    for (const std::uint32_t i : writes) leads_to_write[i] = true;
    Flow::Instructions starts = all(stops_whole_block);
    std::erase_if(starts, [&](std::uint32_t i) { return !leads_to_write[i]; });
    if (!body_.empty() && leads_to_write[0]) starts.push_back(0);
    std::vector<bool> beside = flow_.after(starts, is_barrier);
    for (const std::uint32_t i : starts) beside[i] = true;
    return beside;
  }

  // Loads that only guess what an atomic will find, as the first of a compare-and-swap loop does.
  std::vector<bool> peeks() const {
    std::vector<bool> found(body_.size());
    std::vector<std::uint32_t> compared;
    for (const std::uint32_t i : all(is_atomic)) {
      if (body_[i].has("cas") && body_[i].operands.size() > 2) {
        std::ranges::copy(ptx::registers_in({&body_[i].operands[2], 1}),
                          std::back_inserter(compared));
      } else if (body_[i].has("max") || body_[i].has("min")) {
        for (std::uint32_t j = i - std::min(i, kPeekDistance); j < i; ++j) {
          if (have_same_address(body_[j], body_[i])) found[j] = true;
        }
      }
    }
    flow_.trace(std::move(compared), [&](std::uint32_t i) {
      found[i] = found[i] || is_load(body_[i]);
      return address_in(body_[i]) == nullptr;
    });
    return found;
  }

  // Whether some loop ends by what a volatile load from shared memory gives.
  bool spins_on_shared_memory() const {
    bool spins = false;
    const auto is_flag = [](const Instruction& i) {
      return is_load(i) && i.has("volatile") && space_of(i) != Space::kGlobal;
    };
    if (std::ranges::none_of(body_, is_flag)) return false;
    for (const std::uint32_t end : all([](const Instruction& i) { return i.opcode == "bra"; })) {
      const std::uint32_t start = target_of(body_[end]);
      std::vector<std::uint32_t> conditions;
      for (std::uint32_t i = start; i <= end; ++i) {
        if (body_[i].opcode != "bra" || body_[i].guard == kNone) continue;
        const std::uint32_t target = target_of(body_[i]);
        if (target <= start || target > end) conditions.push_back(body_[i].guard);
      }
      flow_.trace(std::move(conditions), [&](std::uint32_t i) {
        spins |= i >= start && i <= end && is_flag(body_[i]);
        return i >= start && i <= end;
      });
    }
    return spins;
  }

  // Follows the addresses of global writes back to the kernel's parameters.
  void find_written_parameters(const vgpu::Kernel& kernel, Program& program) const {
    std::vector<std::uint32_t> addresses;
    for (const std::uint32_t i : writes_to(Space::kGlobal, program, function_)) {
      const Instruction& instruction = body_[i];
      if (address_in(instruction) == nullptr) continue;
      const bool is_by_map = instruction.has("tensor");
      program.may_write_anywhere |= !function_.is_kernel || is_by_map;
      if (is_by_map) continue;
      std::ranges::copy(ptx::registers_in({address_in(instruction), 1}),
                        std::back_inserter(addresses));
    }
    flow_.trace(std::move(addresses), [&](std::uint32_t i) {
      const Instruction& instruction = body_[i];
      const ptx::Operand& result = instruction.operands.front();
      const bool is_wide = result.kind != ptx::Operand::Kind::kRegister ||
                           ptx::bits_of(function_.registers[result.index].type) == 64;
      if (!is_wide) return false;  // an index
      const ptx::Operand* from = address_in(instruction);
      if (from == nullptr) {
        const auto is_packed = [](const ptx::Operand& source) { return !source.elements.empty(); };
        program.may_write_anywhere |= std::ranges::any_of(ptx::sources_of(instruction), is_packed);
        return true;
      }
      const auto parameter =
          std::ranges::find(function_.parameters, from->elements[0].index, &ptx::Operand::index);
      if (function_.is_kernel && from->elements[0].kind == ptx::Operand::Kind::kFunctionVariable &&
          parameter != function_.parameters.end() && vector_length(instruction) == 1) {
        program.written_parameters.push_back(
            kernel.parameters[parameter - function_.parameters.begin()].offset + from->value);
      } else {
        program.may_write_anywhere = true;
      }
      return false;
    });
  }

 private:
  const ptx::Function& function_;
  const std::vector<Instruction>& body_;
  Flow flow_;
};

struct Roles {
  std::vector<bool> beside_shared_writes;  // empty where any may be
  std::vector<bool> peeks;
};

bool may_reach_peers(const Instruction& i) {
  if (i.opcode == "mbarrier" && (i.has("init") || i.has("test_wait") || i.has("try_wait")))
    return false;
  return i.has("shared::cluster") || i.has("multicast::cluster::all") || i.has("cta_group::2") ||
         space_of(i) == Space::kGeneric;
}

void describe_ordering(AccessSite& access, const Instruction& instruction, bool is_peek) {
  access.is_volatile = instruction.has("volatile") || instruction.has("cv");
  const bool is_ordered = access.kind == AccessKind::kAtomic || access.is_volatile ||
                          instruction.has("relaxed") || instruction.has("acquire") ||
                          instruction.has("release");
  if (is_ordered || is_peek) {
    access.scope = instruction.has("cta") ? Scope::kBlock : Scope::kDevice;
  }
  // Compilers make an atomic on 8 or 16 bits from one on its word, which may overhang a tensor.
  if (access.bytes == 4 && (instruction.has("cas") || is_peek)) access.used_bytes = 1;
  access.acquires |= is_ordered && access.kind == AccessKind::kRead;
  access.fences =
      (instruction.has("release") || instruction.has("acq_rel")) && access.scope == Scope::kDevice;
}

}  // namespace

void survey_sharing(const Kernel& kernel) {
  Program& program = kernel.program;
  std::map<const ptx::Function*, Roles> roles;
  // A barrier does not end an asynchronous write, nor one by another block.
  const bool barriers_bound_writes =
      !program.shared.is_packed &&
      std::ranges::all_of(program.accesses,
                          [](const AccessSite& access) { return access.queue == Queue::kNone; });
  for (const std::uint32_t index : kernel.calls.functions) {
    const ptx::Function& function = kernel.module.functions[index];
    const Survey survey(function);
    roles[&function] = {function.is_kernel && barriers_bound_writes
                            ? survey.beside_shared_writes(program)
                            : std::vector<bool>(),
                        survey.peeks()};
    program.spins_on_shared_memory |= survey.spins_on_shared_memory();
    survey.find_written_parameters(kernel.source, program);
  }
  for (AccessSite& access : program.accesses) {
    const auto [function, index, run] = program.sites[access.site];
    if (index >= function->body.size()) continue;
    const auto& [beside_shared_writes, peeks] = roles.at(function);
    if (!access.is_staged || access.kind == AccessKind::kAtomic) {
      describe_ordering(access, function->body[index], peeks[index]);
    }
    access.reaches_peers = may_reach_peers(function->body[index]);
    access.may_meet_shared_write = beside_shared_writes.empty() || beside_shared_writes[index];
  }
}

}  // namespace kvet::vgpu::ir

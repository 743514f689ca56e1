#include "vgpu/words.h"

#include "vgpu/execute/control.h"

namespace kvet::vgpu {
namespace {

const ptx::Operand& vector_element(const ptx::Operand& operand, unsigned index, unsigned count) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): operands live in the module
  if (count == 1) return operand;
  if (operand.kind != ptx::Operand::Kind::kVector || operand.elements.size() != count) {
    throw Unsupported("it needs a vector of " + std::to_string(count));
  }
  return operand.elements[index];
}

unsigned checked_bits(ptx::Type type) {
  if (ptx::bits_of(type) < 8) throw Unsupported();
  return ptx::bits_of(type);
}

}  // namespace

unsigned vector_length(const ptx::Instruction& instruction) {
  return instruction.has("v2") ? 2 : instruction.has("v4") ? 4 : instruction.has("v8") ? 8 : 1;
}

ptx::Space space_of(const ptx::Instruction& instruction) {
  for (const std::string_view modifier : instruction.modifiers) {
    if (const auto space = ptx::space_named(modifier.substr(0, modifier.find("::")))) return *space;
  }
  return ptx::Space::kGeneric;
}

void emit_ordering(EffectBuilder& b, ptx::Space space, bool polls) {
  if (space == ptx::Space::kLocal) return;
  if (space != ptx::Space::kShared) {
    b.program().takes_turns = true;
    b.emit_effect(Effect::kActs, control::await_turn, {}, {b.guard()});
  }
  if (polls) b.emit_effect(Effect::kActs, control::poll, {}, {});
}

Words pack(EffectBuilder& b, const ptx::Operand& operand, ptx::Type type, unsigned count) {
  const Primitives& ops = b.primitives();
  const unsigned bits = checked_bits(type);
  Words words;
  const auto add_halves = [&](Value value) {
    words.push_back(b.compute(ops.low_half, Width::k32, {value}));
    words.push_back(b.compute(ops.high_half, Width::k32, {value}));
  };
  for (unsigned i = 0; i < count; ++i) {
    const ptx::Operand& element = vector_element(operand, i, count);
    const unsigned shift = i * bits % 32;
    if (bits == 128) {
      for (const Value half : b.halves(element)) add_halves(half);
    } else if (bits == 64) {
      add_halves(b.source(element, type));
    } else if (shift == 0) {
      words.push_back(b.source(element, type));
    } else {
      words.back() = b.compute(ops.insert_bits, Width::k32, {words.back(), b.source(element, type)},
                               Primitives::bit_field(shift, bits));
    }
  }
  return words;
}

void unpack(EffectBuilder& b, const ptx::Operand& operand, ptx::Type type, unsigned count,
            const Words& given) {
  const Primitives& ops = b.primitives();
  const unsigned bits = checked_bits(type);
  if (given.size() * 32 < bits * count) throw Unsupported();
  // A word may be one of the very registers that are written. Needless copies vanish later.
  Words words;
  for (const Value word : given) {
    words.push_back(b.temporary(Width::k32));
    b.copy(words.back(), word);
  }
  for (unsigned i = 0; i < count; ++i) {
    const ptx::Operand& element = vector_element(operand, i, count);
    const Value* word = &words[i * bits / 32];
    const unsigned shift = i * bits % 32;
    if (bits == 128) {
      for (const Value half : b.halves(element)) {
        b.emit(ops.join_halves, {b.guarded(half)}, {word[0], word[1]});
        word += 2;
      }
    } else if (bits == 64) {
      b.emit(ops.join_halves, {b.result(element, type)}, {word[0], word[1]});
    } else if (shift == 0) {
      b.copy(b.result(element, type), *word);
    } else {
      b.emit(ops.shift_right, {b.result(element, type)}, {*word}, shift);
    }
  }
}

}  // namespace kvet::vgpu

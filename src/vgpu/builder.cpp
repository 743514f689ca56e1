#include "vgpu/builder.h"

namespace kvet::vgpu {

const ptx::Operand& Builder::operand(std::size_t index) const {
  if (index >= instruction().operands.size()) throw Unsupported("it has too few operands");
  return instruction().operands[index];
}

ptx::Type Builder::type(std::size_t index) const {
  if (index >= instruction().types.size()) throw Unsupported("it lacks a type");
  return instruction().types[index];
}

Value Builder::compute(Handler handler, Width width, std::initializer_list<Value> sources,
                       std::uint64_t immediate) {
  const Value result = temporary(width);
  emit(handler, {result}, sources, immediate);
  return result;
}

Width width_of(ptx::Type type) {
  if (type == ptx::Type::kPred) return Width::kPredicate;
  const unsigned bits = ptx::bits_of(type);
  if (bits > 64) throw Unsupported();
  return bits == 64 ? Width::k64 : Width::k32;
}

void InstructionSet::add(std::string_view opcode, Decoder decoder, Filter accepts) {
  decoders_.emplace(opcode, std::pair(decoder, accepts));
}

Decoder InstructionSet::find(const ptx::Instruction& instruction) const {
  Decoder general = nullptr;
  for (auto [entry, end] = decoders_.equal_range(instruction.opcode); entry != end; ++entry) {
    const auto [decoder, accepts] = entry->second;
    if (accepts == nullptr) {
      general = decoder;
    } else if (accepts(instruction)) {
      return decoder;
    }
  }
  return general;
}

}  // namespace kvet::vgpu

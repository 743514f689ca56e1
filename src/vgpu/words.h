#pragma once

#include <vector>

#include "vgpu/effect_builder.h"

// Memory, parameters and packed values are all handled as 32-bit words.
namespace kvet::vgpu {

using Words = std::vector<Value>;

// 1, or what .v2, .v4 or .v8 says.
unsigned vector_length(const ptx::Instruction& instruction);

// Generic if the instruction names none.
ptx::Space space_of(const ptx::Instruction& instruction);

// Goes before an access by which threads may communicate. `polls` if its result may end a wait.
void emit_ordering(EffectBuilder& b, ptx::Space space, bool polls);

// The bytes of `count` elements of `type`, from a register or a {vector}, and back.
Words pack(EffectBuilder& b, const ptx::Operand& operand, ptx::Type type, unsigned count);
void unpack(EffectBuilder& b, const ptx::Operand& operand, ptx::Type type, unsigned count,
            const Words& words);

}  // namespace kvet::vgpu

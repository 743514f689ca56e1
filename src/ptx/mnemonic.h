#pragma once

#include "ptx/module.h"

namespace kvet::ptx {

// Makes an instruction's opcode, modifiers and types those of its mnemonic.
void split_mnemonic(Instruction& instruction);

}  // namespace kvet::ptx

#include "ptx/mnemonic.h"

namespace kvet::ptx {

void split_mnemonic(Instruction& instruction) {
  const std::string_view mnemonic = instruction.mnemonic;
  std::size_t dot = mnemonic.find('.');
  instruction.opcode = mnemonic.substr(0, dot);
  instruction.modifiers.clear();
  instruction.types.clear();
  while (dot != std::string_view::npos) {
    const std::size_t start = dot + 1;
    dot = mnemonic.find('.', start);
    const std::string_view part = mnemonic.substr(start, dot - start);
    if (const std::optional<Type> type = type_named(part)) {
      instruction.types.push_back(*type);
    } else {
      instruction.modifiers.emplace_back(part);
    }
  }
}

}  // namespace kvet::ptx

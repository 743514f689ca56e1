#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ptx/lexer.h"
#include "ptx/module.h"

namespace kvet::ptx {

// Gathers .file and .loc directives. Compilers put a .file after the .loc lines that use it.
class LocationTable {
 public:
  // Each reads what follows its directive.
  void parse_file(Lexer& lexer);
  std::uint32_t parse_location(Lexer& lexer);  // an index into Module::locations

  void move_into(Module& module);

 private:
  using Position = std::array<std::uint32_t, 3>;  // file number, line, column

  std::uint32_t add(const Position& position, std::uint32_t inlined_at);

  std::map<std::uint32_t, std::string> files_;
  // inlined_at gives only a position; its own call site is the one it had when it last appeared.
  std::map<Position, std::uint32_t> latest_;
  std::vector<Location> locations_;
};

}  // namespace kvet::ptx

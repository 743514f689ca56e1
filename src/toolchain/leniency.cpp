#include "toolchain/leniency.h"

namespace kvet::toolchain {
namespace {

bool has_device_lambda(std::string_view line) {
  for (auto rest = after(line, "]"); !rest.empty(); rest = after(rest, "]")) {
    if (starts_with_any(trim(rest), {"__device__", "__host__"})) return true;
  }
  return false;
}

bool declares_warp_size(std::string_view line) {
  return contains_any(line, {"int warpSize", "unsigned warpSize", "define warpSize"});
}

// Clang's warpSize is the constant 32; nvcc's is a register.
bool needs_constant_warp_size(std::string_view line) {
  if (!contains(line, "warpSize")) return false;
  if (contains_any(line, {"constexpr", "static_assert"})) return true;
  const std::string_view declaration = before(line, "=");
  return contains(after(declaration, "["), "warpSize") &&
         contains_any(before(declaration, "["), {"__shared__", "float ", "double ", "int ", "_t "});
}

}  // namespace

std::optional<Diagnostic> find_clang_leniency(const SourceFile& source, const CudaFlags& flags) {
  int number = 0;
  bool has_own_warp_size = false;
  for (const std::string_view whole_line : split(source.text, '\n')) {
    const std::string_view line = before(whole_line, "//");
    ++number;
    has_own_warp_size = has_own_warp_size || declares_warp_size(line);
    if (!flags.extended_lambdas && has_device_lambda(line)) {
      return Diagnostic{source.name, number, "a device lambda without --extended-lambda"};
    }
    if (!has_own_warp_size && needs_constant_warp_size(line)) {
      return Diagnostic{source.name, number, "warpSize where a constant is needed"};
    }
    if (contains(line, "__managed__")) return Diagnostic{source.name, number, "__managed__"};
  }
  return std::nullopt;
}

}  // namespace kvet::toolchain

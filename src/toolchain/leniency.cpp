#include "toolchain/leniency.h"

// These checks read lines, not syntax. A false doubt costs only the time that nvcc takes.

namespace kvet::toolchain {
namespace {

bool has_device_lambda(std::string_view line) {
  for (auto rest = after(line, "]"); !rest.empty(); rest = after(rest, "]")) {
    if (starts_with_any(trim(rest), {"__device__", "__host__"})) return true;
  }
  return false;
}

// Clang's warpSize is the constant 32; nvcc's is a register.
bool needs_constant_warp_size(std::string_view line) {
  if (!contains(line, "warpSize")) return false;
  if (contains_any(line, {"constexpr", "static_assert"})) return true;
  const std::string_view declaration = before(line, "=");
  return contains(after(declaration, "["), "warpSize") &&
         contains_any(before(declaration, "["), {"__shared__", "float ", "double ", "int ", "_t "});
}

// libstdc++ before version 14 lacks these, and Clang adds them.
bool uses_float_function_of_std(std::string_view line) {
  for (auto rest = after(line, "std::"); !rest.empty(); rest = after(rest, "std::")) {
    if (starts_with_any(rest, {"expf(", "logf(", "log10f(", "sqrtf(", "powf(", "fabsf(", "sinf(",
                               "cosf(", "tanf(", "tanhf(", "floorf(", "ceilf(", "fmodf("})) {
      return true;
    }
  }
  return false;
}

// Under nvcc, device code may use the value of a host constant but not its address.
class HostConstants {
 public:
  bool is_address_taken(std::string_view line) {
    if (contains_any(line, {"__global__", "__device__"})) in_device_code_ = true;
    if (!in_device_code_) note_declaration(line);
    const bool taken = in_device_code_ && takes_address(line);
    if (line.starts_with('}')) in_device_code_ = false;
    return taken;
  }

 private:
  static constexpr std::size_t kMostConstants = 256;

  void note_declaration(std::string_view line) {
    if (!starts_with_any(line, {"const", "static const"}) || contains(line, "__constant__") ||
        !contains(line, "=") || names_.size() == kMostConstants) {
      return;
    }
    const std::string_view head = trim(before(before(line, "="), "["));
    names_.emplace_back(head.substr(head.rfind(' ') + 1));
  }

  bool takes_address(std::string_view line) const {
    const bool by_reference = contains_any(line, {"std::min(", "std::max(", "std::clamp("});
    return std::ranges::any_of(names_, [&](const std::string& name) {
      for (auto at = line.find(name); at != line.npos; at = line.find(name, at + 1)) {
        if (at > 0 && is_word_character(line[at - 1])) continue;
        const std::string_view rest = line.substr(at + name.size());
        if (rest.starts_with('[')) return true;
        const std::string_view head = trim(line.substr(0, at));
        if (by_reference && (head.ends_with('(') || head.ends_with(',')) &&
            starts_with_any(rest, {",", ")"})) {
          return true;
        }
      }
      return false;
    });
  }

  Words names_;
  bool in_device_code_ = false;
};

}  // namespace

std::optional<Diagnostic> find_clang_leniency(const SourceFile& source, const CudaFlags& flags) {
  const bool has_own_warp_size =
      contains_any(source.text, {"int warpSize", "unsigned warpSize", "define warpSize"});
  const bool has_math_constants = contains_any(source.text, {"math_constants.h", "define CUDART_"});
  HostConstants constants;
  const auto doubt_in = [&](std::string_view line) -> const char* {
    if (constants.is_address_taken(line)) return "a host constant's address in device code";
    if (!flags.extended_lambdas && has_device_lambda(line)) {
      return "a device lambda without --extended-lambda";
    }
    if (!has_own_warp_size && needs_constant_warp_size(line)) {
      return "warpSize where a constant is needed";
    }
    if (!has_math_constants && contains(line, "CUDART_") && !contains(line, "CUDART_VERSION") &&
        !contains_any(line, {"CUDART_CB", "_FP16", "_BF16"})) {
      return "a CUDART_ constant without math_constants.h";
    }
    if (uses_float_function_of_std(line)) return "a float function that std:: may lack";
    return contains(line, "__managed__") ? "a __managed__ variable" : nullptr;
  };
  int number = 0;
  for (const std::string_view line : split(source.text, '\n')) {
    ++number;
    if (const char* doubt = doubt_in(before(line, "//"))) {
      return Diagnostic{source.name, number, doubt};
    }
  }
  return std::nullopt;
}

}  // namespace kvet::toolchain

#pragma once

#include <string_view>
#include <vector>

#include "toolchain/toolchain.h"

namespace kvet::toolchain {

// Ends a build whose outcome is known, and is not a library.
struct Refusal {
  Build::Status status;
  std::vector<Diagnostic> errors;
};

[[noreturn]] void reject(std::string message);
[[noreturn]] void unsupported(std::string message);

// The first few errors in the output of Clang, g++, nvcc or ptxas. One that arose in a header
// points at the line of `sources` that led there, and its message begins with the header's path.
std::vector<Diagnostic> parse_errors(std::string_view output,
                                     const std::vector<SourceFile>& sources);

// The demangled names that lld or GNU ld found no definition for.
std::vector<std::string> parse_undefined_symbols(std::string_view output);

// The header whose absence the error reports, or nothing.
std::string_view missing_header(const Diagnostic& error);

// The compiler was killed, crashed or ran out of something, and so has judged nothing.
bool was_cut_short(const CommandResult& result);

}  // namespace kvet::toolchain

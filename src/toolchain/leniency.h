#pragma once

#include <optional>

#include "toolchain/flags.h"
#include "toolchain/toolchain.h"

namespace kvet::toolchain {

// The first line that Clang would accept though nvcc may not, so that nvcc must decide.
std::optional<Diagnostic> find_clang_leniency(const SourceFile& source, const CudaFlags& flags);

}  // namespace kvet::toolchain

#pragma once

#include <string>
#include <vector>

#include "toolchain/context.h"
#include "toolchain/flags.h"

namespace kvet::toolchain {

// One of Clang's three runs over an extension.
struct Pass {
  enum class Kind { bindings, host, device };
  Kind kind;
  Words command;  // with every flag that the precompiled header depends on
};

Pass bindings_pass(const Context& context, const UnitFlags& flags);
Pass host_pass(const Context& context, const CudaFlags& flags);
Pass device_pass(const Context& context, const CudaFlags& flags);

struct Precompiled {
  fs::path header;
  fs::path archive;  // the header's inline functions, where Clang leaves them to the linker
  std::vector<fs::path> entries;
};

struct PrecompileFailure {
  std::vector<Diagnostic> errors;
};

// Builds on first use. Throws PrecompileFailure.
Precompiled precompile(const Context& context, const Pass& pass);

// Builds the precompiled headers that solutions with ordinary flags use.
void precompile_for_ordinary_flags(const Context& context);

// Why Clang failed; empty if it did not.
std::vector<Diagnostic> clang_errors(const CommandResult& result,
                                     const std::vector<SourceFile>& sources);

}  // namespace kvet::toolchain

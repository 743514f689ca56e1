#pragma once

#include <optional>
#include <string>
#include <vector>

#include "toolchain/text.h"
#include "toolchain/toolchain.h"

namespace kvet::toolchain {

// What load_inline would write into its build folder, and the flags as its shell would see them.
struct Extension {
  std::string name;
  SourceFile main;                 // NAME/main.cpp
  std::optional<SourceFile> cuda;  // NAME/cuda.cu
  Words host_flags;
  Words cuda_flags;
  Words link_flags;
  bool implicit_headers = true;
  bool python_module = true;

  std::vector<SourceFile> sources() const;
  // The stand-in for torch/extension.h leaves out torch::nn, pybind11 and more, whose templates
  // cost several seconds even when precompiled. What this misses is compiled a second time.
  bool needs_whole_torch(const SourceFile& source) const;
};

// Throws Refusal.
Extension compose_extension(const nlohmann::json& arguments);

}  // namespace kvet::toolchain

#include "vgpu/vector_target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwy/targets.h>

#include <array>
#include <cstdlib>

#include "support/errors.h"

namespace kvet::vgpu {

std::string_view name_of(VectorTarget target) {
  constexpr std::array kNames = {"portable", "avx2", "avx512"};
  return kNames.at(static_cast<std::size_t>(target));
}

std::vector<VectorTarget> available_targets() {
  // Asking the processor is slow in a virtual machine.
  static const std::int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  std::vector<VectorTarget> targets = {VectorTarget::kPortable};
  if ((usable & HWY_AVX2) != 0) targets.push_back(VectorTarget::kAvx2);
  if ((usable & HWY_AVX3) != 0) targets.push_back(VectorTarget::kAvx512);
  return targets;
}

VectorTarget default_target() {
  const std::vector<VectorTarget> targets = available_targets();
  const char* wanted = std::getenv("KVET_VECTOR_TARGET");
  if (wanted == nullptr || *wanted == '\0') return targets.back();
  std::vector<std::string_view> names;
  for (const VectorTarget target : targets) {
    if (name_of(target) == wanted) return target;
    names.push_back(name_of(target));
  }
  throw EnvironmentError(fmt::format("KVET_VECTOR_TARGET is \"{}\", but this machine runs only: {}",
                                     wanted, fmt::join(names, ", ")));
}

}  // namespace kvet::vgpu

#pragma once

#include <optional>

#include "ptx/module.h"
#include "verify/result.h"

namespace kvet::verify {

// Where the kernel keeps a running sum in a 16-bit float, as a line of its generated source.
std::optional<Place> find_narrow_sum(const ptx::Module& module, const ptx::Function& kernel);

}  // namespace kvet::verify

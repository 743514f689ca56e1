#pragma once

#include <vector>

#include "ptx/module.h"

namespace kvet::cudart {

// Joins relocatable units into one module. What no unit defines stays a declaration.
ptx::Module link(std::vector<ptx::Module> units);

}  // namespace kvet::cudart

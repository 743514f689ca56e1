#pragma once

#include <string>

#include "verify/result.h"

namespace kvet::report {

// One test case for each gate. Unless `fragile_fails`, a failure outside the problem's own terms is
// only output of a case that passes.
std::string to_junit(const verify::Result& result, bool fragile_fails);

}  // namespace kvet::report

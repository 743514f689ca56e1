#pragma once

#include <string>

#include "verify/result.h"

namespace kvet::report {

// SARIF 2.1.0, with a rule for each gate and a result for each root cause.
std::string to_sarif(const verify::Result& result, const std::string& kvet_version);

}  // namespace kvet::report

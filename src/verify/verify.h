#pragma once

#include "support/installation.h"
#include "verify/options.h"
#include "verify/result.h"

namespace kvet::verify {

// Throws InputError for a fault in the options or the problem, and EnvironmentError for a fault in
// this machine. Whatever the solution does ends in a result.
Result verify(const Installation& installation, const Options& options);

}  // namespace kvet::verify

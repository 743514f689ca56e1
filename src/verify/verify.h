#pragma once

#include "support/installation.h"
#include "verify/gates/gate.h"
#include "verify/options.h"
#include "verify/result.h"
#include "verify/saved_case.h"

namespace kvet::verify {

// Throws InputError for a fault in the options or the problem, and EnvironmentError for a fault in
// this machine. Whatever the solution does ends in a result.
Result verify(const Installation& installation, const Options& options);

// Runs one saved case. Of `options`, the limits, the sandbox and any solution are used.
Result replay(const Installation& installation, const SavedCase& saved, Options options);

// The steps of verify(), for a caller that keeps its own session.
GateSet gates_for(const Options& options);
Result run_gates(Inquiry& inquiry);

}  // namespace kvet::verify

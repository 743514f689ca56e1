#pragma once

#include "support/installation.h"
#include "verify/result.h"
#include "verify/staging.h"

// One verdict for all of a definition's workloads. docs/sol-execbench.md says what runs.
namespace kvet::verify {

// An `inconclusive` result, with a gap of that kind.
Result unjudged(const Options& options, const char* kind, const std::string& why);

// The workload that goes through every gate.
const StagedWorkload& principal_of(const Staging& staging);

// A workload whose reference fails is `inconclusive`. Otherwise it throws as verify() does.
Result verify_workloads(const Installation& installation, const Staging& staging);

// Either kind of problem, as the user named it. Throws InputError if no workload's reference runs.
Result verify_subject(const Installation& installation, const Options& options);

}  // namespace kvet::verify

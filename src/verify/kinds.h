#pragma once

#include <string>
#include <vector>

#include "verify/result.h"

// What is known of each kind of finding.
namespace kvet::verify {

// One that Python raises, and that a caller can catch.
bool is_exception(const Finding& finding);
bool is_race(const Finding& finding);
bool is_harmless_race(std::string_view kind);  // which is only a note
bool is_barrier_fault(const Finding& finding);
bool is_unwritten(const Finding& finding);
// It is about what came out, and not about how it came to be.
bool concerns_outputs(const Finding& finding);

// How to mend it, or nothing if the message says all.
std::string advice_for(const Finding& finding);

// Those that a contract may excuse, and those that it may turn into failures.
std::vector<std::string> kinds_that_may_be_allowed();
std::vector<std::string> kinds_of_note();

}  // namespace kvet::verify

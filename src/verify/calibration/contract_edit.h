#pragma once

#include "tolerance/standard.h"
#include "verify/contract.h"

namespace kvet::verify {

// The contract's text with that atol and rtol, and all else as it was, comments too. Throws
// InputError if there is no place for them.
std::string with_tolerance(const Contract& contract, const tolerance::StatedTolerance& stated);

}  // namespace kvet::verify

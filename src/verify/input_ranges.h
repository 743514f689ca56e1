#pragma once

#include "verify/contract.h"
#include "verify/draw.h"

// Where a contract's ranges of values meet the problem's inputs.
namespace kvet::verify {

// Throws InputError for a range whose input there is not.
void check_input_names(const Contract& contract, const std::vector<Input>& inputs);

Case over_stated_ranges(const Contract& contract, const std::vector<Input>& inputs,
                        std::uint32_t seed);

}  // namespace kvet::verify

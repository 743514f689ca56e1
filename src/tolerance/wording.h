#pragma once

#include "tolerance/standard.h"

// What `kvet verify` and kvet.testing both say about a comparison.
namespace kvet::tolerance {

// Each gives nothing if the two agree.
std::optional<std::string> difference_in_outputs(const Outputs& actual, const Outputs& wanted);
std::optional<std::string> difference_in_shape(const Output& actual, const Output& wanted);
std::optional<std::string> difference_in_dtype(const Output& actual, const Output& wanted);

// One sentence for any outcome but `right`.
std::string headline_of(const Judgement& judgement, const Output& actual, const Output& oracle);
// "12 of 600 elements are wrong: in the last column."
std::string extent_of(const Judgement& judgement, const Output& oracle);
std::string loss_of_precision(Grade delivered, Grade required);
// Empty if the oracle is in fp64.
std::string remark_on_oracle(const Standard& standard);

}  // namespace kvet::tolerance

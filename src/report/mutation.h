#pragma once

#include <string>

#include "report/style.h"
#include "verify/mutation/mutate.h"

namespace kvet::report {

std::string to_text(const verify::MutationResult& result, const Style& style);

}  // namespace kvet::report

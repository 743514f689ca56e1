#pragma once

#include <string>
#include <vector>

#include "report/style.h"
#include "toolchain/toolchain.h"
#include "verify/result.h"

namespace kvet::report {

std::string to_text(const verify::Result& result, const Style& style);
std::string to_text(const std::vector<toolchain::Requirement>& requirements, bool ready,
                    const Style& style);

}  // namespace kvet::report

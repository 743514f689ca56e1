#pragma once

#include <string>
#include <vector>

#include "verify/result.h"

// Findings about a test, where there is no problem and no case to speak of.
namespace kvet::report {

// "race at test_sum.py:12: ...".
std::string live_headline(const verify::Finding& finding);
std::string live_text(const std::vector<verify::Finding>& findings);

}  // namespace kvet::report

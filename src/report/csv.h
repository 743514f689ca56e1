#pragma once

#include <string>

namespace kvet::report {

// A cell that a spreadsheet shows as it is, and never takes for a formula, a number or a date.
std::string csv_text(const std::string& text);

}  // namespace kvet::report

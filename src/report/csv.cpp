#include "report/csv.h"

#include <algorithm>

#include "report/style.h"
#include "support/text.h"

namespace kvet::report {

std::string csv_text(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  const std::string valid = is_plain ? text : xml_text(text);
  // A leading digit too, or "1/2" would become a date and "007" a 7.
  const std::string_view content = trimmed(valid);
  const bool is_live = !content.empty() && contains("=+-@0123456789", content.substr(0, 1));
  std::string cell = is_live ? "'" : "";
  for (const char c : valid) cell.append(c == '"' ? 2 : 1, c);
  return cell.find_first_of(",;\"\n\t") == cell.npos ? cell : '"' + cell + '"';
}

}  // namespace kvet::report

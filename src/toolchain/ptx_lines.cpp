#include "toolchain/ptx_lines.h"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>

#include "toolchain/text.h"

namespace kvet::toolchain {
namespace {

using Location = std::array<int, 3>;  // file, line, column

Location location_in(std::string_view text) {
  Location location{};
  for (int& number : location) {
    text = trim(text);
    number = leading_number(text);
    text.remove_prefix(std::min(text.size(), text.find_first_of(" \t")));
  }
  return location;
}

bool is_directive(std::string_view statement, std::string_view name) {
  return statement.starts_with(name) && starts_with_any(statement.substr(name.size()), {" ", "\t"});
}

class LineResolver {
 public:
  LineResolver(const std::vector<std::string_view>& lines, const std::string& source)
      : frame_prefix_(source + ":") {
    for (const std::string_view line : lines) {
      if (is_directive(trim(line), ".file") && contains(line, source + '"')) {
        source_files_.insert(leading_number(trim(after(line, ".file"))));
      }
    }
  }

  // The source's line for a .loc directive, or 0.
  int resolve(std::string_view directive) {
    const Location location = location_in(after(directive, ".loc"));
    int line = line_of(location, false);
    if (line == 0 && contains(directive, "inlined_at")) {
      line = line_of(location_in(after(directive, "inlined_at")), true);
    }
    // Clang lists the inlined frames in a comment, innermost first.
    for (auto frames = after(directive, frame_prefix_); line == 0 && !frames.empty();
         frames = after(frames, frame_prefix_)) {
      line = leading_number(frames);
    }
    return resolved_[location] = line;
  }

 private:
  int line_of(const Location& location, bool through_callers) {
    if (source_files_.contains(location[0])) return location[1];
    // A call site in a header has just had a .loc of its own.
    return through_callers ? resolved_[location] : 0;
  }

  std::string frame_prefix_;
  std::set<int> source_files_;
  std::map<Location, int> resolved_;
};

}  // namespace

std::string point_lines_at_source(std::string_view ptx, const std::string& source) {
  const std::vector<std::string_view> lines = split(ptx, '\n');
  LineResolver resolver(lines, source);
  std::string result;
  bool in_debug_section = false;
  for (const std::string_view line : lines) {
    const std::string_view statement = trim(line);
    if (in_debug_section || (is_directive(statement, ".section") && contains(line, ".debug_"))) {
      in_debug_section = !statement.ends_with('}');
    } else if (is_directive(statement, ".loc")) {
      if (const int number = resolver.resolve(statement)) {
        result += fmt::format("\t.loc 1 {} 0\n", number);
      }
    } else if (is_directive(statement, ".target")) {
      result.append(before(statement, ", debug")) += '\n';
    } else if (is_directive(statement, ".address_size")) {
      result += fmt::format("{}\n.file 1 \"{}\"\n", statement, source);
    } else if (!is_directive(statement, ".file") &&
               !starts_with_any(statement, {"$L__tmp", "$L__func_begin", "$L__func_end"})) {
      result.append(line) += '\n';
    }
  }
  return result;
}

}  // namespace kvet::toolchain

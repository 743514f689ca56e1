#include "toolchain/diagnostics.h"

#include <fmt/format.h>

#include <optional>

#include "toolchain/text.h"

namespace kvet::toolchain {
namespace {

constexpr std::size_t kMostErrors = 5;
constexpr std::size_t kLongestMessage = 600;

struct Place {
  std::string file;
  int line = 0;
};

struct ErrorLine {
  std::string_view origin;  // "file:12:3", "file(12)" or a program's name
  std::string_view message;
};

// Compilers indent the source that they quote, which may hold any words.
bool is_indented(std::string_view line) { return line.starts_with(' ') || line.starts_with('\t'); }

bool is_warning(std::string_view line) {
  return !is_indented(line) && contains_any(line, {": warning", ": remark"});
}

std::optional<ErrorLine> as_error(std::string_view line) {
  if (is_indented(line)) return std::nullopt;
  std::size_t at = std::string_view::npos;
  for (const char* marker : {": error", ": fatal error", ": catastrophic error", ": Error",
                             " error   :", " fatal   :"}) {
    at = std::min(at, line.find(marker));
  }
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view origin = line.substr(0, at);
  if (contains_any(origin, {": warning", ": note"})) return std::nullopt;
  return ErrorLine{origin, trim(after(line.substr(at + 1), ":"))};
}

std::optional<Place> place_in(std::string_view text, const std::vector<SourceFile>& sources) {
  for (const SourceFile& source : sources) {
    const std::string_view rest = after(text, source.name);
    if (starts_with_any(rest, {":", "("})) {
      if (const int line = leading_number(rest.substr(1))) return Place{source.name, line};
    }
    // nvcc: "instantiation of ... at line 12 of FILE"
    if (const auto at = text.rfind("at line "); at != text.npos && text.ends_with(source.name)) {
      return Place{source.name, leading_number(after(text.substr(at), "at line "))};
    }
  }
  return std::nullopt;
}

// g++ says before an error how its header was included, and then what instantiated its template.
void follow_approach(std::string_view line, const std::vector<SourceFile>& sources,
                     std::optional<Place>& approach) {
  if (is_warning(line) || contains(line, ": In instantiation of")) approach.reset();
  if (!approach && contains_any(line, {"required from", "required by", "included from", "  from ",
                                       "in 'constexpr' expansion"})) {
    approach = place_in(line, sources);
  }
}

std::string message_of(const ErrorLine& error, bool in_source) {
  const std::string_view message = error.message.substr(0, kLongestMessage);
  const bool in_header = !in_source && error.origin.starts_with('/');
  return in_header ? fmt::format("{}: {}", error.origin, message) : std::string(message);
}

void add(std::vector<Diagnostic>& errors, Diagnostic error) {
  const bool is_closing_remark = starts_with_any(
      error.message, {"too many errors", "Ptx assembly aborted", "ld returned", "Error limit"});
  const bool is_repeat = std::ranges::any_of(errors, [&](const Diagnostic& earlier) {
    return earlier.line == error.line && earlier.message == error.message;
  });
  if (!is_closing_remark && !is_repeat) errors.push_back(std::move(error));
}

}  // namespace

void reject(std::string message) {
  throw Refusal{Build::Status::rejected, {{.message = std::move(message)}}};
}

void unsupported(std::string message) {
  throw Refusal{Build::Status::unsupported, {{.message = std::move(message)}}};
}

std::vector<Diagnostic> parse_errors(std::string_view output,
                                     const std::vector<SourceFile>& sources) {
  const std::vector<std::string_view> lines = split(output, '\n');
  std::vector<Diagnostic> errors;
  std::optional<Place> approach;
  for (std::size_t i = 0; i < lines.size() && errors.size() < kMostErrors; ++i) {
    const std::optional<ErrorLine> error = as_error(lines[i]);
    if (!error) {
      follow_approach(lines[i], sources, approach);
      continue;
    }
    std::optional<Place> place = place_in(error->origin, sources);
    std::string message = message_of(*error, place.has_value());
    if (!place) place = approach;
    for (std::size_t j = i + 1; !place && j < lines.size(); ++j) {
      if (as_error(lines[j]) || is_warning(lines[j])) break;
      place = place_in(lines[j], sources);
    }
    approach.reset();
    add(errors, {place ? place->file : "", place ? place->line : 0, std::move(message)});
  }
  return errors;
}

std::vector<std::string> parse_undefined_symbols(std::string_view output) {
  std::vector<std::string> symbols;
  for (const std::string_view line : split(output, '\n')) {
    std::string_view symbol = after(line, "undefined symbol: ");
    if (symbol.empty()) symbol = after(line, "undefined hidden symbol: ");
    if (symbol.empty()) symbol = before(after(line, "undefined reference to `"), "'");
    if (!symbol.empty() && std::ranges::find(symbols, symbol) == symbols.end()) {
      symbols.emplace_back(symbol);
    }
  }
  return symbols;
}

std::string_view missing_header(const Diagnostic& error) {
  const std::string_view message = error.message;
  if (message.ends_with("' file not found")) return before(after(message, "'"), "'");
  const auto end = message.find(": No such file or directory");
  if (end == std::string_view::npos) return {};
  const std::string_view head = message.substr(0, end);
  return head.substr(head.rfind(' ') + 1);
}

bool was_cut_short(const CommandResult& result) {
  // A sandbox reports a signal as an exit code above 128; ptxas and nvcc fail with 255.
  const int code = result.status.code;
  if (result.timed_out || result.status.signal != 0 || (code > 128 && code < 255)) return true;
  return std::ranges::any_of(split(result.output, '\n'), [](std::string_view line) {
    return !is_indented(line) &&
           contains_any(line,
                        {"died due to signal", "signal terminated program", "failed due to signal",
                         "terminated with signal", "internal compiler error", "internal error",
                         "out of memory", "memory exhausted", "Cannot allocate memory",
                         "No space left on device", "Disk quota exceeded",
                         "Resource temporarily unavailable", "PLEASE submit a bug report"});
  });
}

}  // namespace kvet::toolchain

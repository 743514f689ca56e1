#include "verify/calibration/contract_edit.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include "support/text.h"

namespace kvet::verify {
namespace {

std::size_t start_of_line(const std::string& text, std::size_t number) {
  std::size_t offset = 0;
  while (--number > 0) offset = text.find('\n', offset) + 1;
  return offset;
}

// toml++ counts columns in characters, so the value is found by its key.
void replace_value(std::string& text, std::size_t line, std::string_view key,
                   std::string_view value) {
  const std::size_t equals = text.find('=', text.find(key, start_of_line(text, line)));
  const std::size_t start = text.find_first_not_of(" \t", equals + 1);
  text.replace(start, text.find_first_of(" \t,}#\r\n", start) - start, value);
}

void set_number(std::string& text, const Contract& contract, const char* key, double number) {
  const std::string line_end = contains(text, "\r\n") ? "\r\n" : "\n";
  if (!text.ends_with('\n')) text += line_end;
  const std::string value = fmt::format("{:.1e}", number);
  const std::string entry = fmt::format("{} = {}{}", key, value, line_end);
  const toml::table document = toml::parse(text);
  const toml::table* table = document["tolerance"].as_table();
  if (table == nullptr) {
    text += fmt::format("{0}[tolerance]{0}{1}", line_end, entry);
  } else if (const toml::node* old = table->get(key)) {
    replace_value(text, old->source().begin.line, key, value);
  } else {
    const std::size_t line = table->source().begin.line;
    const std::size_t start = start_of_line(text, line);
    if (text.find('[', start) > text.find_first_of("=\n", start)) {
      throw contract.refusal(
          static_cast<int>(line),
          fmt::format("to be given {}, tolerance needs a [tolerance] line", key));
    }
    text.insert(start_of_line(text, line + 1), entry);
  }
}

}  // namespace

std::string with_tolerance(const Contract& contract, const tolerance::StatedTolerance& stated) {
  if (!contract.precision.empty()) {
    throw InputError(
        fmt::format("{} states a precision, which cannot stand beside atol and rtol. Take it out, "
                    "and pass --precision {}",
                    contract.file, contract.precision));
  }
  std::string text =
      contract.text.empty() ? fmt::format("version = {}", Contract::kVersion) : contract.text;
  set_number(text, contract, "rtol", stated.rtol);
  set_number(text, contract, "atol", stated.atol);
  return Contract::parse(text, contract.file).text;
}

}  // namespace kvet::verify

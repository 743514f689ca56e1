#include "verify/contract.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"
#include "verify/gates/gate.h"
#include "verify/kinds.h"

namespace kvet::verify {
namespace {

using Choices = std::vector<std::string>;

constexpr std::int64_t kLargestSize = std::int64_t{1} << 48;
constexpr double kLargestFloat = 3.4e38;
// toml++ recurses once for each dot of a key.
constexpr std::ptrdiff_t kMostDotsInALine = 256;

int line_of(const toml::node& node) { return static_cast<int>(node.source().begin.line); }

// One table, whose keys are known.
class Section {
 public:
  Section(const Contract& contract, const toml::node* node, std::string name, const Choices& keys)
      : contract_(contract), name_(std::move(name)) {
    if (node == nullptr) return;
    table_ = node->as_table();
    if (table_ == nullptr) {
      throw contract.refusal(line_of(*node), fmt::format("{} must be a table", name_));
    }
    for (const auto& [key, value] : *table_) {
      if (keys.empty() || std::ranges::count(keys, key.str()) > 0) continue;
      throw contract.refusal(
          static_cast<int>(key.source().begin.line),
          fmt::format("unknown key \"{}\" in {}; the keys are {}", key.str(),
                      name_.empty() ? "the contract" : "[" + name_ + "]", fmt::join(keys, ", ")));
    }
  }

  // With no keys, any is allowed.
  Section section(const std::string& key, const Choices& keys = {}) const {
    return {contract_, find(key), path_of(key), keys};
  }
  const toml::node* find(const std::string& key) const {
    return table_ == nullptr ? nullptr : table_->get(key);
  }
  int line(const std::string& key) const { return find(key) == nullptr ? 0 : line_of(*find(key)); }
  Choices keys() const {
    Choices keys;
    if (table_ == nullptr) return keys;
    for (const auto& [key, value] : *table_) keys.emplace_back(key.str());
    return keys;
  }
  InputError refusal(const std::string& key, std::string_view cause) const {
    return contract_.refusal(line(key), fmt::format("{} {}", path_of(key), cause));
  }

  std::string text(const std::string& key, const Choices& choices = {}) const {
    return find(key) == nullptr ? "" : text_in(*find(key), key, choices);
  }

  std::optional<Choices> texts(const std::string& key, const Choices& choices = {}) const {
    if (find(key) == nullptr) return std::nullopt;
    const toml::array* list = find(key)->as_array();
    if (list == nullptr) throw refusal(key, R"(must be a list, such as ["a", "b"])");
    Choices values;
    for (const toml::node& item : *list) values.push_back(text_in(item, key, choices));
    return values;
  }

  std::optional<std::int64_t> whole(const std::string& key, std::int64_t least,
                                    std::int64_t most = kLargestSize) const {
    if (find(key) == nullptr) return std::nullopt;
    refuse_quotes(key);
    const auto value = find(key)->value_exact<std::int64_t>();
    if (value && *value >= least && *value <= most) return value;
    throw refusal(key, fmt::format("must be a whole number from {} to {}", least, most));
  }

  std::optional<double> number(const std::string& key, double least) const {
    if (find(key) == nullptr) return std::nullopt;
    refuse_quotes(key);
    const auto value = find(key)->value<double>();
    if (value && *value >= least && *value <= kLargestFloat) return value;
    throw refusal(key, fmt::format("must be a number from {:g} to {:g}", least, kLargestFloat));
  }

  std::optional<bool> truth(const std::string& key) const {
    if (find(key) == nullptr) return std::nullopt;
    if (!find(key)->is_boolean()) throw refusal(key, "must be true or false");
    return find(key)->value<bool>();
  }

 private:
  void refuse_quotes(const std::string& key) const {
    if (find(key)->is_string()) throw refusal(key, "takes a number, with no quotes");
  }

  std::string path_of(const std::string& key) const {
    return name_.empty() ? key : name_ + "." + key;
  }

  std::string text_in(const toml::node& node, const std::string& key,
                      const Choices& choices) const {
    const auto value = node.value_exact<std::string>();
    if (value && (choices.empty() || std::ranges::count(choices, *value) > 0)) return *value;
    throw contract_.refusal(line_of(node),
                            value ? fmt::format("{} cannot be \"{}\"; choose from {}", path_of(key),
                                                *value, fmt::join(choices, ", "))
                                  : fmt::format("{} takes text in quotes", path_of(key)));
  }

  const Contract& contract_;
  const toml::table* table_ = nullptr;
  std::string name_;
};

Choices gates_in(const Section& scope, const std::string& key) {
  Choices names;
  const Choices written = scope.texts(key).value_or(Choices());
  if (written.empty()) return names;
  try {
    for (const Gate& gate : gates_named(written)) names.emplace_back(gate.name);
  } catch (const InputError& error) {
    throw scope.refusal(key, fmt::format("is wrong: {}", error.what()));
  }
  return names;
}

void read_scope(Contract& contract, const Section& top) {
  const Section scope = top.section("scope", {"description", "gates", "skip", "archs"});
  contract.description = scope.text("description");
  contract.gates = gates_in(scope, "gates");
  if (scope.find("gates") != nullptr && contract.gates.empty()) {
    throw scope.refusal("gates", "is empty, so nothing would be checked");
  }
  contract.skipped_gates = gates_in(scope, "skip");
  contract.archs = {scope.texts("archs").value_or(Choices()), scope.line("archs")};
}

problem::Range range_in(const Section& shapes, const std::string& name) {
  if (!shapes.find(name)->is_table()) {
    const std::int64_t size = shapes.whole(name, 1).value();
    return {size, size};
  }
  const Section stated = shapes.section(name, {"min", "max", "multiple_of"});
  problem::Range range;
  range.min = stated.whole("min", 1).value_or(range.min);
  range.max = stated.whole("max", 1).value_or(range.max);
  range.multiple_of = stated.whole("multiple_of", 1).value_or(range.multiple_of);
  if (range.min > range.max) {
    throw shapes.refusal(
        name, fmt::format("is impossible: min {} is above max {}", range.min, range.max));
  }
  if (range.first() > range.max) {
    throw shapes.refusal(name, fmt::format("is impossible: no multiple of {} lies from {} to {}",
                                           range.multiple_of, range.min, range.max));
  }
  return range;
}

Contract::Interval interval_in(const Section& inputs, const std::string& name) {
  const Section stated = inputs.section(name, {"min", "max"});
  const auto min = stated.number("min", -kLargestFloat);
  const auto max = stated.number("max", -kLargestFloat);
  if (!min || !max) throw inputs.refusal(name, "needs both min and max");
  if (*min > *max) {
    throw inputs.refusal(name,
                         fmt::format("is impossible: min {:g} is above max {:g}", *min, *max));
  }
  return {*min, *max};
}

void read_precondition(Contract& contract, const Section& top) {
  const Section before = top.section("precondition", {"shapes", "inputs", "dtypes", "layouts"});
  const Section shapes = before.section("shapes");
  for (const std::string& name : shapes.keys()) {
    contract.shapes[name] = {range_in(shapes, name), shapes.line(name)};
  }
  const Section inputs = before.section("inputs");
  for (const std::string& name : inputs.keys()) {
    contract.input_ranges[name] = {interval_in(inputs, name), inputs.line(name)};
  }
  contract.dtypes = before.texts("dtypes", {"float64", "float32", "float16", "bfloat16"});
  contract.layouts =
      before.texts("layouts", {"contiguous", "transposed", "sliced", "broadcast", "offset"});
}

void read_postcondition(Contract& contract, const Section& top) {
  const Section after =
      top.section("postcondition", {"nan", "subnormals", "determinism", "inputs", "own_kernel",
                                    "max_registers", "max_spill_bytes", "max_shared_bytes"});
  contract.nan = after.text("nan", {"propagate", "unspecified"});
  contract.subnormals = after.text("subnormals", {"preserve", "flush"});
  if (after.text("determinism", {"rounding", "bitwise"}) == "bitwise") {
    contract.forbidden_kinds.emplace_back("atomic-rounding");
  }
  if (after.text("inputs", {"unchanged", "may-change"}) == "may-change") {
    contract.allowed_kinds.insert(contract.allowed_kinds.end(), {"changed-input", "aliases-input"});
  }
  contract.needs_own_kernel = after.truth("own_kernel").value_or(true);
  contract.max_registers = after.whole("max_registers", 1, 255);
  contract.max_spill_bytes = after.whole("max_spill_bytes", 0);
  contract.max_shared_bytes = after.whole("max_shared_bytes", 0);
}

void read_tolerance(Contract& contract, const Section& top) {
  const Section tolerance = top.section("tolerance", {"precision", "atol", "rtol"});
  contract.precision = tolerance.text("precision", {"fp32", "tf32", "fp16", "bf16"});
  const auto atol = tolerance.number("atol", 0);
  const auto rtol = tolerance.number("rtol", 0);
  if (!atol && !rtol) return;
  if (!contract.precision.empty()) {
    throw tolerance.refusal("precision", "cannot stand beside atol or rtol, which replace it");
  }
  contract.tolerance = {atol.value_or(0), rtol.value_or(0)};
}

void read_measurement(Contract& contract, const Section& top) {
  const Section measurement = top.section("measurement", {"seed", "schedules", "calls"});
  contract.seed = measurement.whole("seed", 0, std::numeric_limits<std::uint32_t>::max());
  contract.schedules = measurement.whole("schedules", 2, 100).value_or(contract.schedules);
  contract.calls = measurement.whole("calls", 2, 10'000).value_or(contract.calls);
}

void read_violation(Contract& contract, const Section& top) {
  const Section violation = top.section("violation", {"signature", "allow", "forbid"});
  contract.signature = violation.text("signature");
  contract.allowed_kinds =
      violation.texts("allow", kinds_that_may_be_allowed()).value_or(Choices());
  contract.forbidden_kinds = violation.texts("forbid", kinds_of_note()).value_or(Choices());
}

toml::table parse_toml(const Contract& contract) {
  int number = 0;
  for (const std::string_view line : lines_of(contract.text)) {
    ++number;
    if (std::ranges::count(line, '.') <= kMostDotsInALine) continue;
    throw contract.refusal(number,
                           fmt::format("a line may hold at most {} dots", kMostDotsInALine));
  }
  try {
    return toml::parse(contract.text);
  } catch (const toml::parse_error& error) {
    throw contract.refusal(static_cast<int>(error.source().begin.line),
                           fmt::format("this is not TOML in UTF-8: {}", error.description()));
  }
}

}  // namespace

InputError Contract::refusal(int line, std::string_view cause) const {
  return InputError(fmt::format("{}:{}: {}", file, line, cause));
}

Contract Contract::read(const fs::path& path) {
  return parse(read_input_file(path, "contract", kSizeLimit), path);
}

Contract Contract::parse(std::string text, std::string file) {
  Contract contract{.file = std::move(file), .text = std::move(text)};
  const toml::table document = parse_toml(contract);
  if (const auto version = document["version"].value<std::int64_t>(); version > kVersion) {
    throw contract.refusal(
        line_of(*document.get("version")),
        fmt::format("it is of version {}, and this kvet reads up to {}; upgrade kvet", *version,
                    kVersion));
  }
  const Section top(contract, &document, "",
                    {"version", "identifier", "scope", "precondition", "postcondition", "tolerance",
                     "oracle", "measurement", "violation"});
  top.whole("version", 1, kVersion);
  contract.identifier = top.text("identifier");
  read_scope(contract, top);
  read_precondition(contract, top);
  read_violation(contract, top);
  read_postcondition(contract, top);
  read_tolerance(contract, top);
  contract.oracle_in_fp64 =
      top.section("oracle", {"kind"}).text("kind", {"fp64", "reference"}) != "reference";
  read_measurement(contract, top);
  return contract;
}

}  // namespace kvet::verify

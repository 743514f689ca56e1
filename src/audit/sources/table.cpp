#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "audit/sources/sources.h"
#include "cluster/link.h"
#include "cudart/gpu_model.h"
#include "problem/field.h"
#include "support/text.h"
#include "worker/python.h"

namespace kvet::audit {
namespace {

using Roles = std::map<std::string, std::vector<std::string>>;

constexpr std::size_t kLongestLabel = 200;

// The names that a role's column may have. Of two in one table, the earlier counts.
Roles roles_with(const std::map<std::string, std::string>& chosen) {
  Roles roles{
      {"reference",
       {"reference", "reference_code", "ref_code", "ref_arch_src", "original_model_src",
        "pytorch_code", "problem_code", "problem"}},
      {"solution",
       {"solution", "solution_code", "custom_model_src", "kernel_code", "generated_code",
        "custom_cuda", "kernel", "code"}},
      {"reference_file", {"reference_file", "reference_path", "problem_file", "problem_path"}},
      {"solution_file", {"solution_file", "solution_path"}},
      {"name", {"name", "id", "uuid"}},
      {"problem_name", {"problem_name", "op_name"}},
      {"model", {"model", "model_name", "author"}},
      {"level", {"level", "level_id"}},
      {"problem_id", {"problem_id", "task_id"}},
      {"sample_id", {"sample_id"}},
      {"accepted", {"accepted", "correctness", "correct"}},
      {"runtime", {"runtime"}},
      {"arch", {"arch"}}};
  for (const auto& [role, column] : chosen) {
    if (!roles.contains(role)) {
      std::vector<std::string> known;
      for (const auto& entry : roles) known.push_back(entry.first);
      throw InputError(
          fmt::format("--column: there is no role {}, only {}", role, fmt::join(known, ", ")));
    }
    roles[role] = {column};
  }
  return roles;
}

// A row as python/kvet/tables.py sends it: each role's text is a blob.
class Cells {
 public:
  explicit Cells(worker::Message row) : row_(std::move(row)) {}

  bool has_column(const char* role) const { return row_.body.at("cells").contains(role); }
  std::string_view text(const char* role) const {
    return has_column(role) ? row_.blobs.at(row_.body["cells"][role]) : std::string_view();
  }
  std::string word(const char* role) const { return std::string(trimmed(text(role))); }
  std::string label(const char* role) const { return word(role).substr(0, kLongestLabel); }

  InputError lack_of(const char* role) const {
    if (has_column(role)) return InputError(fmt::format("its {} is empty", role));
    return InputError(fmt::format(
        "it has no {0}. Its columns are {1}; --column {0}=NAME says which one holds the source",
        role, row_.body.at("columns").get<std::vector<std::string>>()));
  }

  std::string source(const char* role) const {
    const std::string bare = word(role);
    if (bare.empty()) throw lack_of(role);
    if (bare.ends_with(".py") && bare.find_first_of("\n ") == std::string::npos) {
      throw InputError(
          fmt::format("its {0} is a file's name, and not source; a column of those is "
                      "named {0}_file",
                      role));
    }
    return std::string(text(role));
  }

 private:
  worker::Message row_;
};

// A label that cannot be read costs its row nothing else.
std::string claim_in(std::string word, Intake& intake) {
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  if (std::set<std::string>{"true", "1", "1.0", "yes"}.contains(word)) return "accepted";
  if (std::set<std::string>{"false", "0", "0.0", "no"}.contains(word)) return "rejected";
  if (!word.empty())
    intake.warn_once("accepted", problem::in_quotes(word) + " is neither true nor false");
  return "";
}

double runtime_in(const std::string& word, Intake& intake) {
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (end == word.data() + word.size()) return std::isfinite(value) && value > 0 ? value : 0;
  intake.warn_once("runtime", problem::in_quotes(word) + " is no number");
  return 0;
}

void add_problem(Row& row, const Cells& cells, const fs::path& folder, Intake& intake) {
  fs::path file = cells.word("reference_file");
  if (!file.empty()) {
    file = folder / file;
  } else if (cells.word("reference").empty() && !row.labels.problem_id.empty()) {
    file = intake.problems().find(row.labels.level, row.labels.problem_id);
  }
  row.problem = file.empty() ? intake.keep_text(Role::problem, cells.source("reference"))
                             : intake.keep_problem(file);
  if (!row.labels.problem.empty()) return;
  constexpr std::size_t kDigitsOfADigest = 8;
  row.labels.problem = !cells.word("reference_file").empty() ? cells.label("reference_file")
                       : !file.empty() ? file.stem().string()
                                       : "problem " + row.problem.substr(0, kDigitsOfADigest);
}

void fill_row(Row& row, const Cells& cells, const fs::path& folder, Intake& intake) {
  const std::string file = cells.word("solution_file");
  if (const std::string name = cells.label("name"); !name.empty() || !file.empty())
    row.name = name.empty() ? file : name;
  row.labels = {.problem = cells.label("problem_name"),
                .model = cells.label("model"),
                .level = plain_number(cells.label("level")),
                .problem_id = plain_number(cells.label("problem_id")),
                .sample_id = plain_number(cells.label("sample_id")),
                .claim = claim_in(cells.label("accepted"), intake),
                .runtime = runtime_in(cells.label("runtime"), intake)};
  row.arch = cells.label("arch");
  if (!row.arch.empty()) cudart::gpu_model(row.arch);  // refuses an unknown one
  row.solution = file.empty() ? intake.keep_text(Role::solution, cells.source("solution"))
                              : intake.keep_solution(folder / file);
  add_problem(row, cells, folder, intake);
}

}  // namespace

void read_table(const fs::path& file, Intake& intake) try {
  Command command = worker::python_command(intake.installation(), "kvet.tables");
  command.arguments.push_back(file);
  cluster::Link reader(command);
  reader.channel().send({{{"roles", roles_with(intake.sources().columns)}}});
  while (true) {
    worker::Message message = reader.channel().receive();
    const nlohmann::json head = message.body;
    if (head.contains("end")) return;
    if (head.contains("refusal")) {
      throw InputError(fmt::format("cannot read the table {}: {}", file.string(),
                                   head["refusal"].get<std::string>()));
    }
    intake.add_row([&](Row& row) {
      row.name = fmt::format("row {}", row.number);
      if (head.contains("error")) throw InputError(head["error"].get<std::string>());
      fill_row(row, Cells(std::move(message)), file.parent_path(), intake);
    });
  }
} catch (const worker::ChannelClosed&) {
  throw EnvironmentError(
      fmt::format("the reader of {} has ended; try `kvet doctor`", file.string()));
}

}  // namespace kvet::audit

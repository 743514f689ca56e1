#include "problem/sol_execbench.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "problem/source_file.h"
#include "support/errors.h"
#include "support/text.h"

namespace kvet::problem {
namespace {

using nlohmann::json;

constexpr int kDeepestJson = 64;
constexpr std::array kInputTypes = {"random", "scalar", "safetensors", "custom"};

InputError fault_at(const std::string& place, std::string_view cause) {
  return InputError(fmt::format("{}: {}", place, cause));
}

// Gives `read` the object in `text`, and names the place of whatever is amiss in it.
template <class Json, class Read>
void read_object(const std::string& text, const std::string& place, Read read) try {
  Json object = Json::parse(text, [&](int depth, auto, auto&) {
    if (depth > kDeepestJson)
      throw fault_at(place, fmt::format("it nests over {} deep", kDeepestJson));
    return true;
  });
  if (!object.is_object()) throw fault_at(place, "it is not a JSON object");
  read(object);
} catch (const json::exception& error) {
  const std::string_view what = error.what();
  throw fault_at(place, what.substr(what.find("] ") + 2));
}

// An axis becomes a name in Python, so nothing else may pass for one.
void check_axis_name(const std::string& name, const std::string& place) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
      std::ranges::all_of(name, is_plain))
    return;
  throw fault_at(place, fmt::format("the axis \"{}\" is not a plain name", name));
}

std::int64_t axis_size(const std::string& name, const json& size, const std::string& place) {
  if (size.is_number_unsigned() && size.get<std::int64_t>() >= 0) return size;
  throw fault_at(place,
                 fmt::format("the axis {} must be a whole number, and is {}", name, size.dump()));
}

Workload workload_in(const std::string& line, const std::string& place) {
  Workload workload{.place = place};
  read_object<json>(line, place, [&](const json& row) {
    workload.uuid = row.at("uuid");
    for (const auto& [name, size] : row.at("axes").get<json::object_t>())
      workload.axes[name] = axis_size(name, size, place);
    workload.inputs = row.at("inputs").dump();
    for (const auto& [name, source] : row.at("inputs").get<json::object_t>()) {
      const std::string type = source.at("type");
      if (std::ranges::count(kInputTypes, type) == 0) {
        throw fault_at(place, fmt::format("{} has the type \"{}\"; the types are {}", name, type,
                                          fmt::join(kInputTypes, ", ")));
      }
      workload.input_names.push_back(name);
      workload.has_stored_inputs |= type == "safetensors";
    }
    if (const json stated = row.value("tolerance", json());
        !stated.is_null() && !stated.is_object())
      throw fault_at(place, "tolerance must be an object");
  });
  return workload;
}

}  // namespace

WorkloadFile::WorkloadFile(const fs::path& path) {
  const std::string text = read_input_file(path, "workload file", SourceFile::kSizeLimit);
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = std::min(text.find('\n', start), text.size() - 1) + 1;
    const std::string& line = lines_.emplace_back(text.substr(start, end - start));
    if (trimmed(line).empty()) continue;
    const std::string place = fmt::format("{}:{}", path.string(), lines_.size());
    if (line.size() > kLineLimit)
      throw fault_at(place, "the line is over " + byte_size(kLineLimit));
    if (workloads_.size() == kMostWorkloads)
      throw fault_at(place, fmt::format("a file may hold at most {} workloads", kMostWorkloads));
    workloads_.push_back(workload_in(line, place));
    line_of_.push_back(lines_.size() - 1);
  }
  if (workloads_.empty()) throw fault_at(path, "it holds no workload");
}

void WorkloadFile::set_tolerance(std::size_t workload, double atol, double rtol) {
  std::string& line = lines_[line_of_.at(workload)];
  read_object<nlohmann::ordered_json>(line, workloads_[workload].place, [&](auto& row) {
    row["tolerance"]["max_atol"] = atol;
    row["tolerance"]["max_rtol"] = rtol;
    line = row.dump() + line.substr(line.rfind('}') + 1);
  });
}

std::string WorkloadFile::text() const {
  std::string text;
  for (const std::string& line : lines_) text += line;
  return text;
}

Definition::Definition(const fs::path& folder)
    : path_(folder / "definition.json"),
      text_(read_input_file(path_, "SOL-ExecBench definition", SourceFile::kSizeLimit)) {
  read_object<json>(text_, path_, [&](const json& definition) {
    for (const auto& [name, axis] : definition.at("axes").get<json::object_t>()) {
      check_axis_name(name, path_);
      if (axis.at("type") == "var") variable_axes_.push_back(name);
      if (axis.at("type") == "const")
        constant_axes_[name] = axis_size(name, axis.at("value"), path_);
    }
    for (const char* key : {"inputs", "outputs", "reference"}) {
      if (!definition.contains(key)) throw fault_at(path_, fmt::format("it has no \"{}\"", key));
    }
    for (const auto& [name, input] : definition.at("inputs").get<json::object_t>())
      inputs_.insert(name);
  });
}

void Definition::check(const Workload& workload) const {
  for (const std::string& name : workload.input_names) {
    if (!inputs_.contains(name))
      throw fault_at(workload.place, fmt::format("the definition has no input \"{}\"", name));
  }
  for (const std::string& name : variable_axes_) {
    if (!workload.axes.contains(name))
      throw fault_at(workload.place, fmt::format("the axis {} is given no size", name));
  }
}

GeneratedProblem Definition::write_problem(const Workload& workload, const fs::path& folder) const {
  const GeneratedProblem generated{folder / "problem.py", folder / "problem.json"};
  std::string constants, fixed, all;
  const auto add_axis = [&](const std::string& name, std::int64_t size) {
    constants += fmt::format("{} = {}\n", name, size);
    all += fmt::format("'{0}': {0}, ", name);
  };
  for (const auto& [name, size] : constant_axes_) {
    add_axis(name, size);
    fixed += name + ", ";
  }
  for (const std::string& name : variable_axes_) add_axis(name, workload.axes.at(name));
  write_file(generated.data,
             fmt::format("[{}, {}]", text_.substr(text_.find('{')), workload.inputs));
  // What a model's class names shrinks last, as constant axes should.
  write_file(generated.file, fmt::format(R"(from kvet.workers import sol_execbench as _adapter
_problem = _adapter.Problem(__file__)
{}
class Model(_problem.model_class()):
    _fixed = ({})
def get_inputs():
    return _problem.inputs({{{}}})
def get_init_inputs():
    return []
)",
                                         constants, fixed, all));
  return generated;
}

}  // namespace kvet::problem

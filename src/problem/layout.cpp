#include "problem/layout.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>

#include "problem/field.h"

namespace kvet::problem {
namespace {

bool is_a_file(const fs::path& path) {
  std::error_code unknown;
  return fs::is_regular_file(path, unknown);
}

// From the file's own folder up to the root.
std::vector<fs::path> folders_above(const fs::path& file) {
  std::vector<fs::path> folders{fs::absolute(file).lexically_normal().parent_path()};
  while (folders.back().has_relative_path()) folders.push_back(folders.back().parent_path());
  return folders;
}

std::optional<fs::path> dataset_of(const fs::path& definition) {
  for (const fs::path& folder : folders_above(definition)) {
    if (folder.filename() == "definitions") return folder.parent_path();
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> files_below(const fs::path& folder,
                                  const std::function<bool(const fs::path&)>& wanted) {
  std::vector<fs::path> found;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (wanted(entry->path()) && is_a_file(*entry)) {
      found.push_back(*entry);
    }
  }
  std::ranges::sort(found);
  return found;
}

bool names_a_definition(const fs::path& problem) {
  std::error_code unknown;
  return fs::is_directory(problem, unknown) ||
         strcasecmp(problem.extension().c_str(), ".json") == 0;
}

fs::path definition_file(const fs::path& problem) {
  std::error_code unknown;
  if (!fs::is_directory(problem, unknown)) return problem;
  if (!fs::exists(problem / "definitions", unknown) || is_a_file(problem / "definition.json"))
    return problem / "definition.json";
  const std::vector<fs::path> all = definitions_below(problem / "definitions");
  if (all.size() == 1) return all.front();
  throw InputError(fmt::format("{} is a dataset of {} definitions; name one of their files{}",
                               problem.string(), all.size(),
                               all.empty() ? "" : ", such as " + all.front().string()));
}

fs::path workload_file(const fs::path& definition, const std::string& definition_name) {
  fs::path beside = definition.parent_path() / "workload.jsonl";
  if (fs::path twin = fs::path(definition).replace_extension(".jsonl"); is_a_file(twin))
    return twin;
  const std::optional<fs::path> dataset = dataset_of(definition);
  if (!dataset || is_a_file(beside)) return beside;
  const auto found = files_below(*dataset / "workloads", [&](const fs::path& file) {
    return file.extension() == ".jsonl" &&
           (file.stem() == definition_name || file.stem() == definition.stem());
  });
  return found.empty() ? *dataset / "workloads" / (definition.stem() += ".jsonl") : found.front();
}

fs::path stored_file(const fs::path& path, const fs::path& workload_file,
                     const fs::path& data_folder) {
  // As in SOL-ExecBench, a folder that is named for the data may stand for the path's first parts.
  std::vector<fs::path> named;
  if (!data_folder.empty()) named.push_back(data_folder);
  for (const char* variable : {"FLASHINFER_TRACE_DIR", "FIB_DATASET_PATH"}) {
    if (const auto folder = environment_variable(variable)) named.emplace_back(*folder);
  }
  std::vector<fs::path> places;
  for (const fs::path& folder : named) {
    for (auto first = path.begin(); first != path.end(); ++first) {
      fs::path& place = places.emplace_back(folder);
      for (auto part = first; part != path.end(); ++part) place /= *part;
    }
  }
  for (const fs::path& folder : folders_above(workload_file)) places.push_back(folder / path);
  places.push_back(path);
  const auto found = std::ranges::find_if(places, is_a_file);
  if (found != places.end()) return fs::canonical(*found);
  throw InputError(
      fmt::format("there is no file {} beside the workloads or in a folder above them; give the "
                  "data's folder with --data or FLASHINFER_TRACE_DIR",
                  path.string()));
}

std::vector<fs::path> json_files_below(const fs::path& folder) {
  return files_below(folder, [](const fs::path& file) {
    return file.extension() == ".json" || file.extension() == ".jsonl";
  });
}

std::vector<fs::path> definitions_below(const fs::path& folder) {
  return files_below(folder, [](const fs::path& file) {
    return file.filename() == "definition.json" ||
           (file.extension() == ".json" && dataset_of(file) &&
            !is_a_file(file.parent_path() / "definition.json"));
  });
}

}  // namespace kvet::problem

#include "audit/bundle.h"

#include <fmt/core.h>

#include <algorithm>

#include "problem/solution.h"
#include "support/errors.h"
#include "support/text.h"
#include "toolchain/digest.h"
#include "verify/staging.h"

namespace kvet::audit {
namespace {

// Python reads a file so too, and two copies that were saved differently then share one verdict.
std::string as_python_reads(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!text.substr(i).starts_with("\r\n")) plain += text[i];
  }
  return plain;
}

std::string python_file_of(Role role) { return fmt::format("{}.py", name_of(role)); }

bool imports(const std::string& source, const char* module) {
  return contains(source, fmt::format("import {}", module)) ||
         contains(source, fmt::format("from {} import", module));
}

// Gives the workload's line, which then names the bundle's copies.
std::string add_stored_inputs(Bundle& bundle, const std::string& line,
                              std::map<std::string, std::string>& names, std::uintmax_t& bytes) {
  auto row = nlohmann::ordered_json::parse(line);
  for (auto& input : (row.contains("workload") ? row["workload"] : row)["inputs"]) {
    if (input.value("type", "") != "safetensors") continue;
    const std::string path = input.at("path");
    const auto [name, is_new] =
        names.try_emplace(path, fmt::format("data/{}.safetensors", names.size()));
    input["path"] = name->second;
    if (!is_new) continue;
    bytes += fs::file_size(path);
    if (bytes > Bundle::kDataLimit) {
      throw InputError(
          fmt::format("its safetensors files are over {} in all; --workload picks fewer",
                      byte_size(Bundle::kDataLimit)));
    }
    bundle.files[name->second] = read_input_file(path, "data file", Bundle::kDataLimit);
  }
  return row.dump() + "\n";
}

}  // namespace

const char* name_of(Role role) { return role == Role::problem ? "problem" : "solution"; }

Bundle Bundle::of_text(Role role, std::string text) {
  if (text.size() > problem::SourceFile::kSizeLimit) {
    throw InputError(fmt::format("the {} is over {}", name_of(role),
                                 byte_size(problem::SourceFile::kSizeLimit)));
  }
  text = as_python_reads(text);
  return {{{python_file_of(role), std::move(text)}}};
}

Bundle Bundle::of_python_file(Role role, const fs::path& file,
                              const problem::Neighbours& neighbours) {
  const auto source = problem::SourceFile::read(file, name_of(role));
  Bundle bundle = of_text(role, source.text());
  for (const fs::path& companion : source.with_companions(neighbours)) {
    if (companion == source.path()) continue;
    const std::string name = companion.lexically_relative(source.path().parent_path());
    if (name == python_file_of(role) && imports(source.text(), name_of(role))) {
      throw InputError(
          fmt::format("{} imports {}, and an audit gives that name to the {} itself; rename it",
                      file.string(), name, name_of(role)));
    }
    bundle.files.try_emplace(
        name, read_input_file(companion, "source file", problem::SourceFile::kSizeLimit));
  }
  return bundle;
}

Bundle Bundle::of_definition(const verify::Options& options) {
  const verify::Staging staging(options);
  Bundle bundle{{{"definition.json", *staging.workloads().front().options.staged->definition}}};
  std::map<std::string, std::string> names;
  std::uintmax_t bytes = 0;
  std::string lines;
  for (const verify::StagedWorkload& workload : staging.workloads())
    lines += add_stored_inputs(bundle, workload.options.staged->workload, names, bytes);
  bundle.files["workload.jsonl"] = std::move(lines);
  if (!staging.baseline().empty())
    bundle.files["baseline.json"] = problem::Solution::read(staging.baseline()).text;
  return bundle;
}

Bundle Bundle::of_solution_json(const fs::path& file) {
  return {{{"solution.json", problem::Solution::read(file).text}}};
}

std::string Bundle::main_file(Role role) const {
  if (files.contains(python_file_of(role))) return python_file_of(role);
  return role == Role::problem ? "definition.json" : "solution.json";
}

std::string Bundle::digest() const {
  toolchain::Words parts;
  for (const auto& [name, content] : files) parts.insert(parts.end(), {name, content});
  return toolchain::digest_of(parts);
}

void Bundle::unpack(const fs::path& folder) const {
  for (const auto& [name, content] : files) {
    const fs::path path = name;
    if (path.is_absolute() || std::ranges::count(path, "..") > 0)
      throw InputError(fmt::format("the file {} would leave its folder", name));
    fs::create_directories((folder / path).parent_path());
    write_file(folder / path, content);
  }
}

void Bundle::add_to(worker::Message& message, Role role) && {
  for (auto& [name, content] : files) {
    message.body[name_of(role)][name] = message.blobs.size();
    message.blobs.push_back(std::move(content));
  }
}

Bundle Bundle::take_from(worker::Message& message, Role role) {
  Bundle bundle;
  for (const auto& [name, index] : message.body.at(name_of(role)).items())
    bundle.files[name] = std::move(message.blobs.at(index));
  return bundle;
}

}  // namespace kvet::audit

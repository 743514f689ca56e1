#pragma once

#include <functional>
#include <vector>

#include "support/files.h"

// Where a problem's files lie: in SOL-ExecBench's folder, or in a FlashInfer-Bench dataset.
namespace kvet::problem {

// Whether PROBLEM is such a folder or a definition's file, and not a KernelBench file.
bool names_a_definition(const fs::path& problem);

// Throws InputError for a dataset of several.
fs::path definition_file(const fs::path& problem);
// If there is none, where it should be.
fs::path workload_file(const fs::path& definition, const std::string& definition_name);
// A safetensors file, by the path that a workload gives. `data_folder` may be empty. Throws
// InputError if it is not found.
fs::path stored_file(const fs::path& path, const fs::path& workload_file,
                     const fs::path& data_folder);

// These are in order, and leave out hidden files and folders.
std::vector<fs::path> files_below(const fs::path& folder,
                                  const std::function<bool(const fs::path&)>& wanted);
std::vector<fs::path> json_files_below(const fs::path& folder);  // .json and .jsonl
std::vector<fs::path> definitions_below(const fs::path& folder);

}  // namespace kvet::problem

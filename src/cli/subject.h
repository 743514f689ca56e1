#pragma once

#include <CLI/App.hpp>
#include <functional>

#include "verify/options.h"

namespace kvet::cli {

enum class Subject {
  problem_alone,
  with_solution,
  may_have_solution,
  many
};  // `many` adds no files

CLI::Validator not_empty();
// Of words such as NAME=VALUE. Throws InputError, which begins with `usage`.
std::map<std::string, std::string> assignments_in(const std::vector<std::string>& words,
                                                  std::string_view usage);
void print_warning(const std::string& warning);

// Adds the files, and the options that say how to run them. The result is for after parsing.
std::function<verify::Options()> add_subject_options(CLI::App& command,
                                                     Subject subject = Subject::with_solution);

}  // namespace kvet::cli

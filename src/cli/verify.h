#pragma once

#include <CLI/App.hpp>
#include <functional>

#include "verify/options.h"

namespace kvet::cli {

// Adds the two files, and the options that say how to judge them. The result is for after parsing.
std::function<verify::Options()> add_subject_options(CLI::App& command);

void add_verify_command(CLI::App& app, int& exit_code);

}  // namespace kvet::cli

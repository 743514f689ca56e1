#pragma once

#include <CLI/App.hpp>

namespace kvet::cli {

// kvet run -- PROGRAM ARGS
void add_run_command(CLI::App& app, int& exit_code);

}  // namespace kvet::cli

#pragma once

#include <CLI/App.hpp>

namespace kvet::cli {

// Also the hidden `judge`, which it and kvet.Verifier run.
void add_audit_command(CLI::App& app, int& exit_code);

}  // namespace kvet::cli

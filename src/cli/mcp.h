#pragma once

#include <CLI/CLI.hpp>

namespace kvet::cli {

void add_mcp_command(CLI::App& app);

}  // namespace kvet::cli

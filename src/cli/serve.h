#pragma once

#include <CLI/CLI.hpp>

namespace kvet::cli {

// A hidden command, through which python/kvet/server.py builds and judges for its own process.
void add_serve_command(CLI::App& app);

}  // namespace kvet::cli

#include "cli/mcp.h"

#include <unistd.h>

#include "worker/python.h"

namespace kvet::cli {
namespace {

// The official SDK has no C++ edition.
void become_mcp_server() {
  Command command = worker::python_command(Installation::locate(), "kvet.mcp_server");
  setenv("PYTHONPATH", command.environment.at("PYTHONPATH").c_str(), 1);
  const std::vector<char*> words = pointers_to(command.arguments);
  execvp(words[0], words.data());
  throw_errno("cannot start " + command.arguments[0]);
}

}  // namespace

void add_mcp_command(CLI::App& app) {
  app.add_subcommand("mcp", "Serve verify, sol and bench to a coding agent, over MCP")
      ->callback(become_mcp_server);
}

}  // namespace kvet::cli

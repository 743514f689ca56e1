#include "support/installation.h"

#include "support/errors.h"

namespace kvet {
namespace {

fs::path cache_folder() {
  if (const auto chosen = environment_variable("KVET_CACHE")) return *chosen;
  if (const auto xdg = environment_variable("XDG_CACHE_HOME")) return fs::path(*xdg) / "kvet";
  if (const auto home = environment_variable("HOME")) return fs::path(*home) / ".cache/kvet";
  throw EnvironmentError("there is no place for the cache: set KVET_CACHE or HOME");
}

fs::path python_program() {
  if (const auto chosen = environment_variable("KVET_PYTHON")) return fs::absolute(*chosen);
  return find_program("python3").value_or("python3");
}

}  // namespace

Installation Installation::locate() {
  return {.package = fs::read_symlink("/proc/self/exe").parent_path().parent_path(),
          .python = python_program(),
          .cache = fs::weakly_canonical(fs::absolute(cache_folder()))};
}

}  // namespace kvet

#pragma once

#include "support/files.h"

namespace kvet {

// Where kvet's own parts are. cmake/package.cmake describes the layout.
struct Installation {
  fs::path package;  // the folder of the Python package `kvet`
  fs::path python;   // the interpreter that has PyTorch
  fs::path cache;

  // From the running program's path, KVET_PYTHON, and KVET_CACHE or XDG_CACHE_HOME.
  static Installation locate();

  fs::path lib() const { return package / "lib"; }
  fs::path share() const { return package / "share"; }
  fs::path runtime_library() const { return lib() / "libkvet_runtime.so"; }
};

}  // namespace kvet

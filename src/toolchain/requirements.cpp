#include <fmt/format.h>

#include "toolchain/machine.h"
#include "toolchain/toolchain.h"

namespace kvet::toolchain {
namespace {

// `check` returns the detail of a requirement that is met, and throws otherwise.
Requirement examine(Requirement requirement, const std::function<std::string()>& check) {
  try {
    requirement.detail = check();
    requirement.met = true;
    requirement.remedy.clear();
  } catch (const Missing& missing) {
    requirement.detail = missing.what;
    requirement.remedy = missing.remedy;
  } catch (const std::exception& error) {
    requirement.detail = error.what();
  }
  return requirement;
}

std::string at(const std::string& version, const fs::path& place) {
  return fmt::format("{} at {}", version, place.string());
}

}  // namespace

std::vector<Requirement> check_requirements(const Installation& installation) {
  std::vector<Requirement> list;
  const auto check = [&](Requirement requirement, const std::function<std::string()>& test) {
    return list.emplace_back(examine(std::move(requirement), test)).met;
  };
  Python python{.program = installation.python};
  Cuda cuda;
  Gcc gcc;
  std::optional<Cache> cache;

  const bool has_python = check({.name = "Python"}, [&] {
    python = find_python(installation);
    return at(python.version, python.program);
  });
  if (has_python) {
    check({.name = "Python headers"}, [&] {
      require_python_headers(python);
      return python.include.string();
    });
    check({.name = "PyTorch"}, [&] {
      require_torch(python);
      return at(python.torch_version, python.torch);
    });
  }
  const bool has_gcc = check({.name = "g++"}, [&] {
    gcc = find_gcc();
    return at(gcc.version, gcc.program);
  });
  const bool has_cuda = check({.name = "nvcc"}, [&] {
    cuda = find_cuda(python);
    return at(cuda.release(), cuda.nvcc());
  });
  const bool has_cache =
      check({.name = "cache", .remedy = "export KVET_CACHE=/path/to/a/writable/folder"}, [&] {
        cache.emplace(installation.cache, Cache::configured_limit()).workspace();
        return installation.cache.string();
      });
  if (has_gcc && has_cuda && has_cache) {
    check({.name = "Clang", .optional = true}, [&] {
      const Clang clang = find_clang(cuda, gcc, *cache);
      return at(clang.version, clang.program);
    });
  }
  check({.name = "lld", .optional = true}, [&] {
    if (const auto folder = find_lld()) return (*folder / "ld.lld").string();
    throw Missing{"there is no ld.lld beside Clang", "sudo apt-get install lld-22"};
  });
  return list;
}

}  // namespace kvet::toolchain

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "toolchain/text.h"
#include "toolchain/workspace.h"

namespace kvet::toolchain {

// Folders named by the digest of all that went into them. An entry appears by one rename and never
// changes, so readers need no lock; builders take one only to avoid doing the same work twice.
class Cache {
 public:
  struct Key {
    std::string kind;  // an entry's maker may obtain entries of other kinds only
    Words inputs;
  };
  struct Entry {
    fs::path folder;
    bool fresh = false;  // made by this call
  };
  // Returns the files of the workspace to keep. If it throws, nothing is kept.
  using Maker = std::function<std::vector<fs::path>(const Workspace&)>;

  Cache(const fs::path& root, std::uint64_t byte_limit);

  // KVET_CACHE_MIB, or the default.
  static std::uint64_t configured_limit();

  Entry obtain(const Key& key, const Maker& make) const;
  // A copy of `folder`, at a path that depends on its contents alone.
  fs::path snapshot(const std::string& kind, const fs::path& folder) const;

  // obtain() checks only the size of a large file; this reads every byte.
  static bool is_intact(const fs::path& entry);
  void discard(const fs::path& entry) const;

  Workspace workspace() const { return Workspace(work_); }

 private:
  void publish(const Workspace& from, const std::vector<fs::path>& files,
               const fs::path& entry) const;
  void evict() const;

  fs::path entries_;
  fs::path locks_;
  fs::path work_;
  std::uint64_t byte_limit_;
};

}  // namespace kvet::toolchain

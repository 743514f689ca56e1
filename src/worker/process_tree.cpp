#include "worker/process_tree.h"

#include <unistd.h>

#include <cctype>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

#include "support/files.h"

namespace kvet::worker {
namespace {

struct Entry {
  pid_t id = 0;
  pid_t parent = 0;
  std::uint64_t resident_pages = 0;
  int generation = 0;
};

// See proc_pid_stat(5). The second field is a name that may hold any character.
std::optional<Entry> read_entry(const fs::path& folder) {
  constexpr int kFieldsBetweenParentAndResident = 19;
  std::ifstream file(folder / "stat");
  std::string text;
  if (!std::getline(file, text, '\0')) return std::nullopt;
  Entry entry{.id = std::stoi(text)};
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  std::string skipped;
  fields >> skipped >> entry.parent;
  for (int i = 0; i < kFieldsBetweenParentAndResident; ++i) fields >> skipped;
  fields >> entry.resident_pages;
  return entry;
}

}  // namespace

TreeUsage usage_of_tree(pid_t root, int generations_left_out) {
  std::multimap<pid_t, Entry> by_parent;
  std::vector<Entry> pending;
  for (const fs::directory_entry& folder : fs::directory_iterator("/proc")) {
    if (std::isdigit(folder.path().filename().c_str()[0]) == 0) continue;
    const auto entry = read_entry(folder.path());
    if (!entry) continue;
    if (entry->id == root) {
      pending.push_back(*entry);
    } else {
      by_parent.emplace(entry->parent, *entry);
    }
  }
  TreeUsage usage;
  while (!pending.empty()) {
    const Entry entry = pending.back();
    pending.pop_back();
    if (entry.generation >= generations_left_out) {
      ++usage.processes;
      usage.resident_bytes += entry.resident_pages * sysconf(_SC_PAGESIZE);
    }
    const auto [first, last] = by_parent.equal_range(entry.id);
    for (auto child = first; child != last; ++child)
      pending.emplace_back(child->second).generation = entry.generation + 1;
  }
  return usage;
}

}  // namespace kvet::worker

#pragma once

#include <map>

#include "problem/source_file.h"
#include "verify/options.h"
#include "worker/protocol.h"

namespace kvet::audit {

enum class Role : std::uint8_t { problem, solution };

const char* name_of(Role role);

// The files of a problem or of a solution, under names that say nothing of where they came from.
// The main one is problem.py, definition.json, solution.py or solution.json.
struct Bundle {
  static constexpr std::uintmax_t kDataLimit = 512 << 20;

  // These throw InputError.
  static Bundle of_text(Role role, std::string text);
  static Bundle of_python_file(Role role, const fs::path& file,
                               const problem::Neighbours& neighbours);
  // With its workloads and their data, as `options` chooses them.
  static Bundle of_definition(const verify::Options& options);
  static Bundle of_solution_json(const fs::path& file);

  std::string main_file(Role role) const;
  std::string digest() const;
  void unpack(const fs::path& folder) const;

  // In a message, the field of its role gives the index of each file's blob.
  void add_to(worker::Message& message, Role role) &&;
  static Bundle take_from(worker::Message& message, Role role);

  std::map<std::string, std::string> files;
};

}  // namespace kvet::audit

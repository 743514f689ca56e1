#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "verify/replies.h"
#include "verify/source_map.h"

namespace kvet::verify {

// A stretch of a test: its body, one of its fixtures, or the import of its module.
struct Episode {
  std::string stage;  // such as "in the fixture weights"; empty for the body
  Execution execution;
  std::vector<std::size_t> failed_builds;  // as add_build numbered them
};

struct Judgement {
  Verdict verdict = Verdict::pass;
  std::vector<Finding> findings;  // the gravest first
};

// Judges code that uses the virtual GPU in its own process, as a test suite does. With no oracle,
// it knows only what the device reports.
class LiveJudge {
 public:
  // As src/cudart/control.h describes them: those of any such process, and those that it adds to be
  // judged. Without a budget, it gets that of a verification.
  static nlohmann::json device_settings(const std::string& arch);
  static nlohmann::json check_settings(std::optional<std::uint64_t> budget);
  // Throws InputError unless all are kinds of failure that can be allowed.
  static void check_kinds(const std::vector<std::string>& kinds);

  // The build's sources may come from any of `files`, the likeliest first. Numbers it if it failed.
  std::optional<std::size_t> add_build(const toolchain::Build& build,
                                       const std::vector<std::string>& files);
  // Those of the files that the last good build's sources came from.
  const std::vector<problem::SourceFile>& last_origins() const { return extensions_.front().files; }
  const Finding& failed_build(std::size_t number) const { return failed_builds_.at(number); }

  // `error` is what the test raised. A failure of an `allowed` kind becomes a note.
  Judgement judge(const std::vector<Episode>& episodes, const std::optional<PythonError>& error,
                  const std::vector<std::string>& allowed) const;

 private:
  struct Extension {
    std::vector<problem::SourceFile> files;
    SourceMap map{files};
  };

  const SourceMap* map_for(const Place& place, const std::string& kernel) const;
  DeviceFinding located(DeviceFinding event) const;
  std::vector<Finding> findings_in(const Episode& episode) const;

  std::deque<Extension> extensions_;  // the newest first; a map refers to its files
  std::vector<Finding> failed_builds_;
};

}  // namespace kvet::verify

#pragma once

#include <iosfwd>

#include "inject/campaign/analysis.h"
#include "report/style.h"

// A report holds no time and no store's path, so that equal campaigns give equal bytes.
namespace kvet::inject {

// One campaign in full, or several side by side.
std::string to_text(const Report& report, const report::Style& style);

// Gives the text of a line of source, or nothing.
using SourceReader = std::function<std::string(const std::string& file, std::uint32_t line)>;
// What happened in the one run of a replay.
std::string to_story(const Report& report, const report::Style& style, const SourceReader& source);

std::string to_json(const Report& report);

void write_runs_csv(const Report& report, std::ostream& out);
void write_groups_csv(const Report& report, std::ostream& out);

// The plots that have something to show, by the names of their files.
std::map<std::string, std::string> plots_of(const Report& report);
std::vector<std::string> plot_names();     // of all that there can be
std::string to_svg(const Report& report);  // all of them on one page

void write_runs_file(const Report& report, const fs::path& file);
// report.json, runs.csv, groups.csv and the plots, in place of an earlier report's.
void write_folder(const Report& report, const fs::path& folder);

}  // namespace kvet::inject

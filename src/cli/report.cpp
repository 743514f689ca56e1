#include "cli/report.h"

#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "audit/output.h"
#include "cli/subject.h"
#include "inject/campaign/output.h"
#include "page/pages.h"
#include "support/errors.h"
#include "support/replacement.h"

namespace kvet::cli {
namespace {

struct ReportArguments {
  fs::path source;
  fs::path html;
  fs::path csv;
  fs::path json_lines;
  fs::path earlier;
  bool json = false;
};

struct Summary {
  report::Json object = report::Json::object();
  std::string text;
};

// Before any is written, and never over what a report is made from.
void check_report_files(const ReportArguments& arguments) {
  std::vector<fs::path> taken{arguments.source};
  for (const fs::path& folder : {arguments.source, arguments.earlier})
    taken.insert(taken.end(), {folder / audit::Store::kFileName, inject::Store::file_in(folder)});
  for (const fs::path& file : {arguments.html, arguments.csv, arguments.json_lines}) {
    if (file.empty()) continue;
    check_writable(file, "report");
    std::error_code absent;
    for (const fs::path& other : taken) {
      if (fs::weakly_canonical(file) == fs::weakly_canonical(other, absent))
        throw InputError(
            fmt::format("cannot write the report {}: it is an input, or another of the outputs",
                        file.string()));
    }
    taken.push_back(file);
  }
}

void write_if_named(const fs::path& file, const audit::Store& store,
                    void (*write)(const audit::Store&, std::ostream&)) {
  if (file.empty()) return;
  Replacement replacement(file);
  write(store, replacement.stream());
  replacement.commit();
}

Summary report_audit(const ReportArguments& arguments, const report::Style& style) {
  const audit::Store store(arguments.source, store::Access::read);
  std::optional<audit::Comparison> comparison;
  if (!arguments.earlier.empty())
    comparison.emplace(audit::Store(arguments.earlier, store::Access::read), store);
  const audit::Tally tally = comparison ? comparison->after : audit::Tally(store);
  page::write_audit(Installation::locate(), store, tally, comparison ? &*comparison : nullptr,
                    arguments.html);
  write_if_named(arguments.csv, store, audit::write_csv);
  write_if_named(arguments.json_lines, store, audit::write_json_lines);
  if (comparison) return {to_json(*comparison), to_text(*comparison, style)};
  return {to_json(tally), to_text(tally, style)};
}

Summary report_stored_campaigns(const ReportArguments& arguments, const report::Style& style) {
  const inject::Report report = analyse(inject::campaigns_in(arguments.source), {});
  page::write_campaigns(Installation::locate(), report, arguments.html);
  if (!arguments.csv.empty()) write_runs_file(report, arguments.csv);
  return {report::Json::parse(to_json(report)), to_text(report, style)};
}

void write_reports(ReportArguments arguments) {
  const fs::path& source = arguments.source;
  const bool is_folder = fs::is_directory(source);
  const bool is_audit = fs::exists(source / audit::Store::kFileName);
  if (!fs::exists(source)) throw InputError(fmt::format("there is no {}", source.string()));
  if (is_folder && !is_audit && !fs::exists(inject::Store::file_in(source))) {
    throw InputError(fmt::format(
        "{} has neither {} nor {}, so it was not the --out of kvet audit or kvet inject",
        source.string(), audit::Store::kFileName, inject::Store::kFileName));
  }
  if (!is_audit && !(arguments.earlier.empty() && arguments.json_lines.empty()))
    throw InputError("--compare and --jsonl are for an audit's folder");
  if (!is_folder && !arguments.csv.empty())
    throw InputError("--csv is for the folder of an audit or a campaign");
  if (arguments.html.empty()) {
    arguments.html = is_folder
                         ? source / (arguments.earlier.empty() ? "report.html" : "comparison.html")
                         : fs::path(source).replace_extension(".html");
  }
  check_report_files(arguments);

  const auto style = report::Style::for_descriptor(STDOUT_FILENO);
  Summary summary;
  if (is_folder) {
    summary = (is_audit ? report_audit : report_stored_campaigns)(arguments, style);
  } else {
    page::write_verdict(Installation::locate(), source, arguments.html);
  }
  summary.object["html"] = arguments.html;
  if (arguments.json) {
    fmt::print("{}", report::document(summary.object));
  } else {
    fmt::print("{}{}  Wrote {}\n", summary.text, is_folder ? "\n" : "",
               report::printable(arguments.html.string()));
  }
}

}  // namespace

void add_report_command(CLI::App& app) {
  const auto arguments = std::make_shared<ReportArguments>();
  CLI::App& command =
      *app.add_subcommand("report", "Write one HTML file for a verdict, an audit or a campaign");
  const auto add_path = [&](const char* name, fs::path& path, const char* type, const char* help) {
    return command.add_option(name, path, help)->type_name(type)->check(not_empty());
  };
  add_path("SOURCE", arguments->source, "PATH",
           "The --out folder of kvet audit or kvet inject, or a file from kvet verify --json")
      ->required();
  add_path("--out", arguments->html, "FILE",
           "The page (report.html in the folder, or beside the file)");
  add_path("--csv", arguments->csv, "FILE", "Also write a line for each row or run");
  add_path("--jsonl", arguments->json_lines, "FILE", "Also write each row with its whole result");
  add_path("--compare", arguments->earlier, "FOLDER",
           "Show what has changed since this other audit");
  command.add_flag("--json", arguments->json, "Print one JSON object");
  command.callback([arguments] { write_reports(*arguments); });
}

}  // namespace kvet::cli

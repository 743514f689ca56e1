#include "cli/inject.h"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/exit_code.h"
#include "cli/inject_options.h"
#include "cli/subject.h"
#include "cluster/lane.h"
#include "inject/campaign/output.h"
#include "inject/card/card_runner.h"
#include "inject/remote/errands.h"
#include "inject/remote/recipe.h"
#include "inject/remote/remote_runs.h"
#include "report/progress.h"
#include "report/wording.h"
#include "support/errors.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace kvet::cli {
namespace {

using namespace std::chrono_literals;
using inject::StoredCampaign;

constexpr std::uintmax_t kLargestQuotedSource = 1 << 24;

void print_note(const std::string& note) {
  fmt::print(stderr, "kvet: {}\n", report::printable(note));
}

fs::path resolved(const fs::path& path) {
  std::error_code unreadable;
  return fs::weakly_canonical(fs::absolute(path), unreadable);
}

// Before the work, so that none is lost.
void check_outputs(const InjectRequest& request) {
  std::set<fs::path> taken;
  if (const auto& options = request.solution) {
    for (const fs::path& file : {options->problem, options->solution, options->workload_file,
                                 fs::path(options->contract.file)}) {
      if (!file.empty()) taken.insert(resolved(file));
    }
  }
  for (const inject::ModelOptions& model : request.models) {
    if (model.request.task_file) taken.insert(resolved(*model.request.task_file));
  }
  for (const std::string& folder : request.stored_folders)
    taken.insert(resolved(inject::Store::file_in(folder)));
  if (request.out) taken.insert(resolved(inject::Store::file_in(*request.out)));

  const auto check = [&](const std::optional<fs::path>& file, const char* role) {
    if (!file) return;
    if (!taken.insert(resolved(*file)).second) {
      throw InputError(fmt::format("cannot write the {} {}: this command has another use for it",
                                   role, file->string()));
    }
    check_writable(*file, role);
  };
  check(request.csv, "table");
  if (const fs::path kind = fs::path(request.plot.value_or("")).extension();
      !kind.empty() && kind != ".svg" && kind != ".SVG")
    throw InputError(fmt::format("--plot writes SVG, and cannot make a {} file", kind.string()));
  check(request.plot, "plot");
  if (!request.models.empty()) check(request.models[0].logits_file, "logits");
  if (request.out && !request.stored_folders.empty())
    check(fs::path(*request.out) / "report.json", "report");
}

// A mistake in the last model's name must not wait for the campaigns before it.
void check_models(const InjectRequest& request) {
  const fault::Filter& filter = request.design.plan.filter;
  if (request.models.size() == 1 && filter.layers.empty()) return;
  for (inject::ModelOptions model : request.models) {
    report::Progress progress;
    model.request.progress = [&](const std::string& step) { progress.show(step); };
    const int layers = llm::open_workbook(Installation::locate(), model.request)
                           ->checkpoint()
                           .architecture()
                           .layers;
    if (!filter.layers.empty() && *filter.layers.begin() >= layers) {
      throw InputError(fmt::format("--layers matches no instruction: {} has layers 0 to {}",
                                   model.request.name, layers - 1));
    }
  }
}

// Shows how far the runs are, and what they took.
class RunWatch {
 public:
  RunWatch(report::Progress& progress, std::string name, Seconds profile)
      : progress_(progress), name_(std::move(name)), profile_(profile) {}

  void see(std::uint64_t finished, std::uint64_t runs) {
    const auto now = Clock::now();
    if (!stored_) {
      stored_ = finished;
      start_ = now;
    }
    done_ = finished - *stored_;
    spent_ = now - start_;
    if (now < next_) return;
    next_ = now + 100ms;
    progress_.update(fmt::format("{}: {}", name_, pace_.bar(finished, runs)));
  }

  std::string summary() const {
    return fmt::format("{}: {} in {:.2f} s, after a profile of {:.2f} s{}", name_,
                       counted(done_, "run"), spent_.count(), profile_.count(),
                       stored_ > 0U ? fmt::format("; the store had {} more", *stored_) : "");
  }

  using Clock = std::chrono::steady_clock;

 private:
  report::Progress& progress_;
  report::Pace pace_;
  std::string name_;
  Seconds profile_;
  Seconds spent_{};
  Clock::time_point start_;
  Clock::time_point next_;
  std::optional<std::uint64_t> stored_;
  std::uint64_t done_ = 0;
};

// `model` is null for the request's solution.
StoredCampaign run_on(const InjectRequest& request, const inject::ModelOptions* model,
                      const std::shared_ptr<inject::Store>& store) {
  inject::Design design = request.design;
  if (model != nullptr)
    design.subject.insert(design.subject.begin(),
                          "--model " + report::shell_word(model->request.name));
  StoredCampaign stored;
  std::string summary;
  {
    report::Progress progress;
    inject::Recipe recipe{.method = request.method};
    if (model != nullptr) {
      recipe.options = *model;
    } else {
      recipe.options = request.solution.value();
    }
    recipe.method.filter = design.plan.filter;
    bool is_running = false;  // and so the count of runs has the line
    recipe.method.progress = [&](const std::string& step) {
      if (!is_running) progress.show(step);
    };
    const auto start = RunWatch::Clock::now();
    const auto subject = recipe.open(Installation::locate());
    RunWatch pace(progress, subject->name(), RunWatch::Clock::now() - start);
    const auto watch = [&](std::uint64_t finished, std::uint64_t runs) {
      is_running = true;
      pace.see(finished, runs);
    };
    std::function<void(inject::Backlog&)> delegate;
    if (!request.staffing.ray.empty() || request.staffing.lanes > 0) {
      delegate = [&](inject::Backlog& backlog) {
        run_remotely(Installation::locate(), request.staffing, recipe.pack(*subject), backlog);
      };
    }
    stored = run_campaign(*subject, recipe.method, design, store, watch, delegate);
    summary = pace.summary();
  }
  if (design.mode != inject::Mode::replay) print_note(summary);
  return stored;
}

// A solution chooses the names in its line table, and must not get any other file printed.
std::string quoted_source(const InjectRequest& request, const fs::path& file,
                          std::uint32_t line) try {
  const fs::path path = request.solution
                            ? request.solution->solution
                            : Installation::locate().share() / "kernels" / file.filename();
  if (path.filename() != file.filename()) return "";
  const std::string text = read_input_file(path, "source", kLargestQuotedSource);
  const auto lines = lines_of(text);
  return line <= lines.size() ? std::string(trimmed(lines[line - 1])) : "";
} catch (const InputError&) {
  return "";
}

int report_campaigns(const InjectRequest& request, const std::vector<StoredCampaign>& campaigns) {
  const inject::Report report = analyse(campaigns, request.analysis);
  for (const inject::Analysis& analysis : report.campaigns) {
    if (request.analysis.error_rate && !analysis.campaign().has_one_fault())
      print_warning(analysis.label + " has no use for --error-rate, which needs one fault a run");
  }
  if (request.out) write_folder(report, *request.out);
  if (request.csv) write_runs_file(report, *request.csv);
  if (request.plot) replace_file(*request.plot, to_svg(report));
  const auto style = report::Style::for_descriptor(STDOUT_FILENO);
  const auto source = [&](const std::string& file, std::uint32_t line) {
    return quoted_source(request, file, line);
  };
  fmt::print("{}", request.json                                  ? to_json(report)
                   : request.design.mode == inject::Mode::replay ? to_story(report, style, source)
                                                                 : to_text(report, style));
  const inject::Standing standing = standing_of(report);
  if (standing == inject::Standing::above) return kExitFailure;
  const bool judged_none = std::ranges::any_of(report.campaigns, [](const inject::Analysis& one) {
    return one.total.runs() > 0 && one.total.of(inject::kSdc).whole.runs == 0;
  });
  return standing == inject::Standing::unknown || judged_none ? kExitInconclusive : kExitPass;
}

int run_and_report(const InjectRequest& request, const fs::path& folder) {
  const auto store = std::make_shared<inject::Store>(folder, inject::Store::Access::write);
  std::vector<StoredCampaign> campaigns;
  if (request.solution) campaigns.push_back(run_on(request, nullptr, store));
  check_models(request);
  for (const inject::ModelOptions& model : request.models)
    campaigns.push_back(run_on(request, &model, store));
  return report_campaigns(request, campaigns);
}

bool holds_runs(const fs::path& folder) try {
  return std::ranges::any_of(inject::campaigns_in(folder), [](const StoredCampaign& stored) {
    return stored.store->count(stored.id, stored.campaign.runs) > 0;
  });
} catch (const std::exception&) {
  return false;
}

// Runs that were cut short are kept, since hours may have gone into them.
int run_with_no_folder(const InjectRequest& request) {
  const TemporaryFolder folder;
  try {
    const int exit_code = run_and_report(request, folder.path());
    if (request.design.mode != inject::Mode::replay)
      print_note("the runs were not kept. With --out FOLDER they are, to resume, extend or plot");
    return exit_code;
  } catch (...) {
    if (request.design.mode != inject::Mode::replay && holds_runs(folder.path())) {
      const std::string kept = folder.path().string() + "-campaign";
      fs::rename(folder.path(), kept);
      print_note("the runs so far are kept. To resume, add --out " + report::shell_word(kept));
    }
    throw;
  }
}

std::vector<StoredCampaign> stored_campaigns(const InjectRequest& request) {
  std::vector<StoredCampaign> all;
  for (const std::string& folder : request.stored_folders)
    std::ranges::move(inject::campaigns_in(folder), std::back_inserter(all));
  std::vector<StoredCampaign> chosen;
  for (const int number : request.stored_numbers) {
    if (number < 1 || number > std::ssize(all))
      throw InputError(
          fmt::format("there is no campaign {}: they are 1 to {}", number, all.size()));
    chosen.push_back(all[number - 1]);
  }
  return chosen.empty() ? all : chosen;
}

int inject_and_report(const InjectRequest& request) {
  check_outputs(request);
  if (!request.stored_folders.empty()) return report_campaigns(request, stored_campaigns(request));
  if (request.method.on_card)  // refuses at once if there is none
    inject::required_card(request.solution ? request.solution->arch : request.models.at(0).arch);
  if (!request.out) return run_with_no_folder(request);
  try {
    return run_and_report(request, *request.out);
  } catch (const Interrupted&) {
    print_note("the finished runs are kept, and the same command resumes");
    throw;
  }
}

}  // namespace

void add_inject_command(CLI::App& app, int& exit_code) {
  CLI::App& command = *app.add_subcommand(
      "inject", "Flip bits in a kernel or a language model, and count the harm");
  command.callback([request = add_inject_options(command), &exit_code] {
    exit_code = inject_and_report(request());
  });
  app.add_subcommand(inject::kErrandCommand)->group("")->callback([] {
    inject::ErrandRunner runner(Installation::locate());
    cluster::serve_lane([&](worker::Message request) { return runner.answer(std::move(request)); });
  });
}

}  // namespace kvet::cli

#include "audit/judge.h"

#include <fmt/core.h>

#include <thread>

#include "audit/bundle.h"
#include "audit/operator_class.h"
#include "audit/outcome.h"
#include "bench/bench.h"
#include "bench/output.h"
#include "cluster/lane.h"
#include "cudart/gpu_model.h"
#include "profile/output.h"
#include "report/json.h"
#include "report/json_parts.h"
#include "report/terminal.h"
#include "sol/sol.h"
#include "support/text.h"
#include "verify/devices.h"
#include "verify/inquiry.h"
#include "verify/warmth.h"
#include "verify/workloads.h"

namespace kvet::audit {
namespace {

using report::Json;
using worker::Message;

// More than one build writes, and then removes when it fails.
constexpr std::uintmax_t kLeastRoom = 512 << 20;

std::function<void(const std::string&)> watch_for(Seconds deadline) {
  using Clock = std::chrono::steady_clock;
  return [deadline, start = Clock::now(), own = std::this_thread::get_id()](const std::string&) {
    if (std::this_thread::get_id() != own || Clock::now() - start < deadline) return;
    throw verify::DeadlinePassed{fmt::format(
        "its cases took over {:g} s in all, which is the --deadline", deadline.count())};
  };
}

const char* typical_gpu_of(const std::string& arch) {
  static const std::map<std::string, const char*> kGpus{
      {"sm_80", "a100"}, {"sm_89", "l40s"}, {"sm_100", "b200"}, {"sm_120", "rtx5090"}};
  const auto found = kGpus.find(arch.ends_with('a') ? arch.substr(0, arch.size() - 1) : arch);
  return found == kGpus.end() ? "h100" : found->second;
}

std::string language_of(const Bundle& solution) {
  const auto mentions = [&](std::string_view text) {
    return std::ranges::any_of(solution.files,
                               [&](const auto& file) { return contains(file.second, text); });
  };
  if (mentions("__global__")) return "cuda";
  if (mentions("triton")) return "triton";
  return mentions("cpp_extension") || mentions("torch/extension.h") ? "cuda" : "pytorch";
}

// What a report shows beside the verdict, which none of it can change.
struct Description {
  std::string operator_class;
  std::string roofline;

  void take(verify::Inquiry& inquiry, const sol::Gpu& gpu) try {
    if (!operator_class.empty() ||
        inquiry.footing.sizes.size() != inquiry.shrinker.declared().size())
      return;
    std::vector<std::string> functions;
    for (const sol::OperatorCost& cost :
         sol::bound_at(inquiry.session.reference(), inquiry.footing.sizes, gpu).operators)
      functions.push_back(cost.name);
    operator_class = operator_class_of(functions);
    const profile::Profile counts = profile::count_after_gates(inquiry, gpu);
    if (counts.is_counted && !counts.kernels.empty()) roofline = to_svg(counts);
  } catch (const verify::ReferenceFailed&) {
    return;
  } catch (const verify::DeadlinePassed&) {
    return;
  }
};

void add_times(const Installation& installation, verify::Options options, Outcome& outcome,
               Json& details) {
  constexpr Seconds kTimeToTune{600};
  options.full_size = true;
  options.time_limit = std::max(options.time_limit, kTimeToTune);
  options.gates.clear();
  options.afterwards = {};
  const bench::Result result =
      bench::run(installation, verify::Staging(options), {.screens = false});
  if (result.status() == bench::Status::timed) {
    const auto count = static_cast<double>(result.workloads.size());
    outcome.speedup = 1;
    for (const bench::WorkloadResult& workload : result.workloads) {
      outcome.ms += workload.timing.value().ms.median / count;
      outcome.speedup *= workload.speedup ? std::pow(workload.speedup->median, 1 / count) : 0;
    }
  }
  if (result.status() == bench::Status::refused) outcome.take_refusal(result);
  details["bench"] = Json::parse(to_json(result));
  details["text"] = fmt::format("{}\n{}", details["text"].get<std::string>(),
                                to_text(result, report::Style(false)));
}

void erase_all(std::string& text, const std::string& part, std::size_t further = 0) {
  std::string kept;
  std::size_t from = 0;
  for (std::size_t at = 0; (at = text.find(part, from)) != std::string::npos;) {
    kept.append(text, from, at - from);
    from = std::min(at + part.size() + further, text.size());
  }
  text = kept.append(text, from);
}

}  // namespace

Judge::Judge(Installation installation, Settings settings)
    : installation_(std::move(installation)), settings_(std::move(settings)) {}

Judge::~Judge() = default;

Message Judge::answer(Message request) try {
  if (request.body.contains("settings")) settings_ = decode_settings(request.body["settings"]);
  if (!warmth_) start();
  return request.body.at("request") == "judge" ? judge(std::move(request)) : Message();
} catch (const verify::UnreadableSolution& error) {
  return {
      {{"refusal", without_own_folder(error.what())}, {"bad_input", true}, {"of_solution", true}}};
} catch (const InputError& error) {
  throw InputError(without_own_folder(error.what()));
} catch (const std::exception& error) {
  check_room(error.what());
  throw;
}

void Judge::start() {
  const verify::Options& options = settings_.options;
  if (settings_.times || options.device == verify::Device::cuda) try {
      verify::on_the_card(options);
    } catch (const EnvironmentError& error) {
      throw InputError(fmt::format("{} needs an NVIDIA GPU, and none answers ({})",
                                   settings_.times ? "--time" : "--device cuda", error.what()));
    }
  auto warmth = std::make_unique<verify::Warmth>(options.sandbox);
  toolchain::Toolchain(installation_, {}).torch_device();
  warmth_ = std::move(warmth);
}

void Judge::check_room(const std::string& complaint) const {
  for (const fs::path& folder : {installation_.cache, fs::temp_directory_path()}) {
    std::error_code unknown;
    if (fs::space(folder, unknown).available >= kLeastRoom) continue;
    throw cluster::DiskFull(fmt::format(
        "the disk of {} is full. What was finished is kept: make room, and run the same command "
        "again. The first sign was: {}",
        folder.string(), complaint));
  }
}

// Its name differs from one judge to the next, and would make their results differ.
std::string Judge::without_own_folder(const std::string& text) const {
  if (!warmth_) return text;
  std::string plain = text;
  const std::string folder = warmth_->folder.path();
  erase_all(plain, folder + "/kvet-", std::string_view("XXXXXX/").size());
  for (const Role role : {Role::problem, Role::solution})
    erase_all(plain, fmt::format("{}/{}/", folder, name_of(role)));
  return plain;
}

verify::Options Judge::unpack(Message& request) {
  verify::Options options = settings_.options;
  options.warmth = warmth_.get();
  options.progress = watch_for(settings_.deadline);
  options.warn = [](const std::string&) {};
  for (const Role role : {Role::problem, Role::solution}) {
    const fs::path folder = warmth_->folder.path() / name_of(role);
    const Bundle bundle = Bundle::take_from(request, role);
    const std::string name = bundle.main_file(role);
    fs::remove_all(folder);
    bundle.unpack(folder);
    if (role == Role::problem) {
      options.problem = folder / (options.problem_name = name);
      warmth_->memo.turn_to(bundle.digest());
    } else {
      if (bundle.files.at(name).size() > problem::SourceFile::kSizeLimit && name.ends_with(".py"))
        throw verify::UnreadableSolution("the solution is over " +
                                         byte_size(problem::SourceFile::kSizeLimit));
      options.solution = folder / (options.solution_name = name);
      request.body["language"] = language_of(bundle);
    }
  }
  return options;
}

verify::Result Judge::verify_in_time(const verify::Options& options) try {
  return verify::verify_subject(installation_, options);
} catch (const verify::UnrepeatableInputs&) {
  warmth_->memo.stop_sharing();
  return verify_in_time(options);
} catch (const verify::DeadlinePassed& passed) {
  return verify::unjudged(options, "deadline", passed.message);
}

Message Judge::judge(Message request) {
  verify::Options options = unpack(request);
  Description description;
  if (request.body.value("describe", false)) {
    options.afterwards = [&](verify::Inquiry& inquiry) {
      description.take(
          inquiry, sol::load_gpu(installation_, typical_gpu_of(inquiry.session.options().arch)));
    };
  }
  const verify::OracleMemo::Counts before = warmth_->memo.counts();
  const verify::Result result = verify_in_time(options);
  Outcome outcome = Outcome::of(result);
  outcome.language = request.body["language"];
  if (!description.operator_class.empty()) outcome.operator_class = description.operator_class;
  Json details = {{"result", Json::parse(report::to_json(result))},
                  {"text", report::to_text(result, report::Style(false))},
                  {"roofline", description.roofline},
                  {"reference_requests",
                   {{"asked", warmth_->memo.counts().asked - before.asked},
                    {"remembered", warmth_->memo.counts().found - before.found}}}};
  if (settings_.times && (outcome.verdict == "pass" || outcome.verdict == "fragile")) {
    options.progress = [](const std::string&) {};
    add_times(installation_, options, outcome, details);
  }
  outcome.message = without_own_folder(outcome.message);
  outcome.file = without_own_folder(outcome.file);
  return {{{"outcome", outcome}},
          {without_own_folder(details.dump(-1, ' ', false, Json::error_handler_t::replace))}};
}

}  // namespace kvet::audit

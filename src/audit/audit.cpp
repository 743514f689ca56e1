#include "audit/audit.h"

#include <fmt/core.h>

#include "audit/queue.h"
#include "cluster/dispatch.h"
#include "support/errors.h"
#include "toolchain/digest.h"
#include "verify/devices.h"

namespace kvet::audit {
namespace {

using nlohmann::json;
using worker::Message;

json settings_for(const Row& row, json settings) {
  if (!row.arch.empty()) settings.update({{"arch", row.arch}, {"arch_given", true}});
  return settings;
}

// "auto" must mean one thing for all rows, and a rerun on another machine must know if it did not.
json settled_settings(const Plan& plan) {
  Settings settings = plan.settings;
  std::string card;
  if (plan.staffing.ray.empty() &&
      (settings.options.device != verify::Device::virtual_gpu || settings.times))
    try {
      card = gpu::find_card(settings.options.arch).name;
    } catch (const EnvironmentError&) {
      card.clear();
    }
  if (card.empty() && settings.options.device == verify::Device::automatic)
    settings.options.device = verify::Device::virtual_gpu;
  json fields = encode(settings);
  if (!card.empty()) fields["gpu"] = card;
  return fields;
}

// These can only make a verdict inconclusive, so changing one need not undo the others.
constexpr std::array kLimits{"timeout", "deadline", "memory_limit"};

std::string key_of(const Row& row, const json& settings) {
  json own = settings_for(row, settings);
  for (const char* limit : kLimits) own.erase(limit);
  if (own["device"] == "virtual" && own["time"] == false) own.erase("arch_given");
  return toolchain::digest_of({KVET_VERSION,
                               own.dump(-1, ' ', true, json::error_handler_t::replace), row.problem,
                               row.solution});
}

void read_rows(const Installation& installation, const Plan& plan, const json& settings,
               Store& store) {
  const json description = {
      {"version", KVET_VERSION}, {"sources", plan.sources.paths}, {"settings", settings}};
  const auto has_other_limits = [&](json last) {
    return std::ranges::any_of(
        kLimits, [&](const char* name) { return last["settings"][name] != settings[name]; });
  };
  const bool retries = store.has_description() && has_other_limits(store.description());
  store.replace_rows(description, [&] {
    std::optional<Row> first;
    bool has_good_row = false;
    const auto add = [&](const Row& row) {
      store.add(row, row.error.empty() ? key_of(row, settings) : "");
      if (!first) first = row;
      has_good_row |= row.error.empty();
    };
    Intake intake(
        installation, plan.sources, plan.settings.options,
        [&](const Bundle& bundle) { return store.add(bundle); }, add);
    for (const fs::path& path : plan.sources.paths) read_source(path, intake);
    if (!has_good_row) {
      throw InputError(fmt::format("no row can be judged. The first is {}, row {}: {}",
                                   first.value().source, first->number, first->error));
    }
    if (retries) store.unsettle("inconclusive");
    for (const std::string& verdict : plan.redo) store.unsettle(verdict);
  });
}

class Judging : public cluster::Work {
 public:
  Judging(Store& store, json settings, const std::function<void(const Standing&)>& show)
      : store_(store), settings_(std::move(settings)), show_(show) {
    store.for_each_pending(
        [&](Store::Id id, const std::string& problem) { queue_.add(id, problem); });
    standing_.to_judge = queue_.size();
  }

  const Standing& standing() const { return standing_; }

  std::uint64_t new_verdicts() const { return standing_.judged - refused_; }

  Message briefing() override { return {{{"request", "start"}, {"settings", settings_}}}; }
  bool has_more() const override { return queue_.size() > 0 && store_.has_room(); }
  Job take(cluster::Lane lane) override { return queue_.take(lane); }

  Message request_for(Job job) override {
    const Row row = store_.entry(static_cast<Store::Id>(job)).row;
    Message request{
        {{"request", "judge"}, {"settings", settings_for(row, settings_)}, {"describe", true}}};
    store_.bundle(row.problem).add_to(request, Role::problem);
    store_.bundle(row.solution).add_to(request, Role::solution);
    return request;
  }

  void finish(Job job, const Message& reply) override {
    if (reply.body.contains("refusal")) {
      // A problem may run next time, as when a package that it imports is installed.
      ++refused_;
      keep(job, {.message = reply.body["refusal"]}, "", reply.body.contains("of_solution"));
    } else {
      const Outcome outcome = reply.body.at("outcome");
      // By the machine, as when it is short of memory or shuts down.
      keep(job, outcome, reply.blobs.at(0), outcome.kind != "killed");
    }
  }

  void give_up(Job job, const std::string& why) override {
    keep(job, Outcome::unjudged("machine-fault", why), "", false);
  }

  void show_progress(std::size_t ready_lanes) override {
    standing_.lanes = ready_lanes;
    show_(standing_);
  }

 private:
  void keep(Job job, const Outcome& outcome, const std::string& details, bool is_settled) {
    store_.keep(static_cast<Store::Id>(job), outcome, details, is_settled);
    ++standing_.judged;
  }

  Store& store_;
  json settings_;
  const std::function<void(const Standing&)>& show_;
  Queue queue_;
  Standing standing_;
  std::uint64_t refused_ = 0;
};

}  // namespace

std::uint64_t run(const Installation& installation, const Plan& plan, Store& store,
                  const std::function<void(const Standing&)>& show) {
  const json settings = settled_settings(plan);
  read_rows(installation, plan, settings, store);
  Judging judging(store, settings, show);
  if (!judging.has_more()) return 0;

  cluster::Staffing staffing = plan.staffing;
  staffing.command = "judge";
  staffing.most_lanes = judging.standing().to_judge;
  staffing.needs_gpu = plan.settings.times || plan.settings.options.device == verify::Device::cuda;
  judging.show_progress(0);
  work_off(judging, *cluster::hire(installation, staffing));
  if (const auto [judged, to_judge, lanes] = judging.standing(); judged < to_judge) {
    throw EnvironmentError(
        fmt::format("the store's disk is full, with {} of {} solutions judged. Those are kept: "
                    "make room, and run the same command again",
                    judged, to_judge));
  }
  return judging.new_verdicts();
}

}  // namespace kvet::audit

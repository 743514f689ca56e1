#include "inject/campaign/loop.h"

#include <fmt/ranges.h>

#include <algorithm>

#include <nlohmann/json.hpp>

#include "support/errors.h"
#include "support/interrupt.h"

namespace kvet::inject {
namespace {

struct Draw {
  std::vector<fault::Fault> faults;
  double weight = 1;
};

// The faults of each run, which its number alone decides.
class Schedule {
 public:
  Schedule(const fault::Census& census, const Design& design) : design_(design) {
    if (design.mode != Mode::replay) sampler_.emplace(census, design.plan);
    if (design.mode == Mode::exhaustive && runs() > kMostExhaustiveSites) {
      throw InputError(fmt::format(
          "--exhaustive takes at most {} sites, and there are {}. Narrow them with a filter or "
          "smaller sizes, or sample them with --margin",
          kMostExhaustiveSites, runs()));
    }
    for (const fault::Fault& site : design.sites) fault::locate(census, site);
  }

  const std::optional<fault::Sampler>& sampler() const { return sampler_; }

  std::uint64_t runs() const {
    if (design_.mode == Mode::exhaustive) return sampler_->site_count();
    return design_.mode == Mode::replay ? 1 : design_.runs;
  }

  std::uint32_t input_of(std::uint64_t run) const {
    return design_.mode == Mode::sampled ? sampler_->input_of(run) : draw(run).faults.at(0).input;
  }

  Draw draw(std::uint64_t run) const {
    if (design_.mode == Mode::sampled) return {sampler_->draw(run)};
    if (design_.mode == Mode::exhaustive) {
      const auto [fault, weight] = sampler_->site(run);
      return {{fault}, weight};
    }
    Draw named{design_.sites};
    std::ranges::stable_sort(named.faults, {}, &fault::Fault::launch);
    return named;
  }

 private:
  const Design& design_;
  std::optional<fault::Sampler> sampler_;
};

Campaign outline(const Subject& subject, const Method& method, const Design& design,
                 const Schedule& schedule) {
  const fault::Plan& plan = design.plan;
  Campaign campaign{
      .name = subject.name(),
      .subject = design.subject,
      .filters = phrases_of(plan.filter),
      .mode = design.mode,
      .model = plan.model,
      .target = plan.target,
      .faults = design.sites.empty() ? plan.faults : static_cast<unsigned>(design.sites.size()),
      .rate = plan.rate,
      .seed = plan.seed,
      .runs = schedule.runs(),
      .inputs = subject.census().inputs.size(),
      .baseline =
          subject.baseline().dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)};
  std::ranges::copy(phrases_of(method), std::back_inserter(campaign.subject));
  for (std::uint32_t input = 0; input < campaign.inputs; ++input) {
    if (const auto tokens = subject.tokens(input))
      campaign.tokens = campaign.tokens.value_or(0) + *tokens;
  }
  if (const auto& sampler = schedule.sampler()) {
    campaign.population = sampler->population();
    campaign.shares = shares_of(subject.census(), *sampler);
  }
  return campaign;
}

// With the first run's faults, so that a kvet which draws otherwise never adds to older runs.
std::string key_of(const Subject& subject, const Method& method, const Campaign& campaign,
                   const Schedule& schedule) {
  std::string key =
      fmt::format("{}\n{}\n{}\n{}", subject.fingerprint(), fmt::join(plan_phrases(campaign), " "),
                  fmt::join(phrases_of(method), " "), campaign.population);
  for (const fault::Fault& fault : schedule.draw(0).faults) key += "\n" + to_string(fault);
  return key;
}

class StoreBacklog : public Backlog {
 public:
  StoreBacklog(const fault::Census& census, const Schedule& schedule, std::uint64_t chunk,
               Store& store, Store::Id id, const Watcher& watch)
      : census_(census),
        schedule_(schedule),
        chunk_(chunk),
        store_(store),
        id_(id),
        watch_(watch),
        finished_(store.count(id, schedule.runs())),
        left_(schedule.runs() - finished_) {
    watch_(finished_, schedule_.runs());
  }

  std::uint64_t size() const override { return left_; }

  std::vector<PlannedRun> take(std::uint64_t most) override {
    while (pending_.empty()) read_chunk();
    const std::uint32_t input = pending_.back().first;
    std::vector<PlannedRun> runs;
    for (; runs.size() < most && !pending_.empty() && pending_.back().first == input;
         pending_.pop_back()) {
      Draw draw = schedule_.draw(pending_.back().second);
      runs.push_back({pending_.back().second, input, draw.weight, std::move(draw.faults)});
    }
    left_ -= runs.size();
    return runs;
  }

  void keep(const PlannedRun& planned, Trial trial) override {
    StoredRun run{planned.number,           planned.input,
                  planned.weight,           trial.outcome,
                  std::move(trial.detail),  {},
                  std::move(trial.metrics), std::move(trial.protections)};
    trial.firings.resize(planned.faults.size());
    for (const fault::Fault& fault : planned.faults)
      run.faults.push_back(
          {fault, location_of(fault::locate(census_, fault)), trial.firings[run.faults.size()]});
    store_.add(id_, run);
    watch_(++finished_, schedule_.runs());
  }

 private:
  void read_chunk() {
    const std::vector<bool> is_here =
        store_.finished(id_, first_, std::min(chunk_, schedule_.runs() - first_));
    for (std::uint64_t i = 0; i < is_here.size(); ++i) {
      if (!is_here[i]) pending_.emplace_back(schedule_.input_of(first_ + i), first_ + i);
    }
    std::ranges::sort(pending_, std::greater{});
    first_ += is_here.size();
  }

  const fault::Census& census_;
  const Schedule& schedule_;
  std::uint64_t chunk_;
  Store& store_;
  Store::Id id_;
  const Watcher& watch_;
  std::uint64_t finished_;
  std::uint64_t left_;
  std::uint64_t first_ = 0;  // of the next chunk
  std::vector<std::pair<std::uint32_t, std::uint64_t>>
      pending_;  // inputs and numbers, the next last
};

void perform(Subject& subject, Backlog& backlog) {
  while (backlog.size() > 0) {
    const PlannedRun run = backlog.take(1).front();
    Trial trial = subject.run(run.input, run.faults);
    // A signal also reaches the subject's helpers, whose end must not be kept as an outcome.
    throw_if_interrupted();
    backlog.keep(run, std::move(trial));
  }
}

}  // namespace

StoredCampaign run_campaign(Subject& subject, const Method& method, const Design& design,
                            const std::shared_ptr<Store>& store, const Watcher& watch,
                            const std::function<void(Backlog&)>& delegate) {
  const Schedule schedule(subject.census(), design);
  const std::uint64_t runs = schedule.runs();
  Campaign campaign = outline(subject, method, design, schedule);
  const std::string key = key_of(subject, method, campaign, schedule);
  if (const auto known = store->find(key)) {
    const Campaign earlier = store->campaign(*known);
    campaign.costs = earlier.costs;
    campaign.runs = std::max(runs, earlier.runs);  // fewer runs hide none
  } else if (!method.protections.empty()) {
    campaign.costs = subject.protection_costs();
  }
  const Store::Id id = store->describe(key, campaign);

  StoreBacklog backlog(subject.census(), schedule, design.chunk, *store, id, watch);
  if (delegate && backlog.size() > 0) delegate(backlog);
  perform(subject, backlog);

  StoredCampaign stored{store, id, store->campaign(id)};
  stored.campaign.runs = runs;
  return stored;
}

}  // namespace kvet::inject

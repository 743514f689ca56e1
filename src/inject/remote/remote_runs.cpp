#include "inject/remote/remote_runs.h"

#include <fmt/core.h>

#include <algorithm>

#include "cluster/dispatch.h"
#include "inject/remote/errands.h"
#include "support/errors.h"

namespace kvet::inject {
namespace {

// Long enough to hide a message's cost, and short enough that little is lost with a lane.
constexpr Seconds kTimeOfABatch{1};
constexpr std::uint64_t kMostRunsInABatch = 4096;

class Batches : public cluster::Work {
 public:
  Batches(worker::Message briefing, Backlog& backlog)
      : briefing_(std::move(briefing)), backlog_(backlog) {}

  worker::Message briefing() override { return std::move(briefing_); }
  bool has_more() const override { return backlog_.size() > 0; }

  Job take(cluster::Lane) override {
    const std::uint64_t fair_share = backlog_.size() / std::max<std::size_t>(lanes_, 1) + 1;
    batches_[next_] = {backlog_.take(std::min(size_, fair_share)), Clock::now()};
    return next_++;
  }

  worker::Message request_for(Job job) override {
    return inject::request_for(batches_.at(job).runs);
  }

  void finish(Job job, const worker::Message& reply) override {
    if (reply.body.contains("refusal")) throw InputError(reply.body["refusal"].get<std::string>());
    const Batch batch = std::move(batches_.extract(job).mapped());
    std::vector<Trial> trials = trials_in(reply);
    for (std::size_t i = 0; i < batch.runs.size(); ++i)
      backlog_.keep(batch.runs[i], std::move(trials.at(i)));
    const double fitting =
        kTimeOfABatch / (Clock::now() - batch.start) * static_cast<double>(batch.runs.size());
    size_ = std::clamp<std::uint64_t>(static_cast<std::uint64_t>(fitting), 1,
                                      std::min(2 * size_, kMostRunsInABatch));
  }

  void give_up(Job job, const std::string& why) override {
    throw EnvironmentError(fmt::format("run {} was tried several times, and the last time: {}",
                                       batches_.at(job).runs.front().number, why));
  }

  void show_progress(std::size_t ready_lanes) override { lanes_ = ready_lanes; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Batch {
    std::vector<PlannedRun> runs;
    Clock::time_point start;
  };

  worker::Message briefing_;
  Backlog& backlog_;
  std::map<Job, Batch> batches_;
  Job next_ = 0;
  std::uint64_t size_ = 1;
  std::size_t lanes_ = 0;
};

}  // namespace

void run_remotely(const Installation& installation, cluster::Staffing staffing,
                  worker::Message briefing, Backlog& backlog) {
  staffing.command = kErrandCommand;
  staffing.most_lanes = backlog.size();
  Batches batches(std::move(briefing), backlog);
  work_off(batches, *cluster::hire(installation, staffing));
}

}  // namespace kvet::inject

#include "cluster/dispatch.h"

#include <algorithm>
#include <deque>
#include <map>

#include "support/errors.h"
#include "support/interrupt.h"

namespace kvet::cluster {
namespace {

constexpr int kAttempts = 3;
constexpr int kMostFailedStarts = 5;  // in a row, with no lane at work

class Dispatcher {
 public:
  Dispatcher(Work& work, Crew& crew) : work_(work), crew_(crew), briefing_(work.briefing()) {
    briefing_.body["version"] = KVET_VERSION;
  }

  void run() {
    while (has_job() || count(&State::attempt) > 0) {
      throw_if_interrupted();
      if (const auto event = crew_.wait()) handle(*event);
      for (auto& [lane, state] : lanes_) {
        if (state.is_briefed && !state.attempt && has_job()) assign(lane, state);
      }
      work_.show_progress(count(&State::is_briefed));
    }
    if (!full_disk_.empty()) throw EnvironmentError(full_disk_);
  }

 private:
  struct Attempt {
    Work::Job job;
    int number = 1;
  };
  struct State {
    bool is_briefed = false;
    std::optional<Attempt> attempt;
  };

  bool has_job() const { return full_disk_.empty() && (!again_.empty() || work_.has_more()); }

  std::size_t count(auto member) const {
    return std::ranges::count_if(
        lanes_, [&](const auto& entry) { return static_cast<bool>(entry.second.*member); });
  }

  void assign(Lane lane, State& state) {
    const Attempt attempt = again_.empty() ? Attempt{work_.take(lane)} : again_.front();
    if (!again_.empty()) again_.pop_front();
    state.attempt = attempt;
    crew_.send(lane, work_.request_for(attempt.job));
  }

  void handle(const Crew::Event& event) {
    State& state = lanes_[event.lane];
    const std::optional<Attempt> attempt = std::exchange(state.attempt, std::nullopt);
    if (event.kind == Crew::Event::Kind::joined) {
      crew_.send(event.lane, briefing_);
    } else if (event.kind == Crew::Event::Kind::lost) {
      const bool was_briefed = state.is_briefed;
      lanes_.erase(event.lane);
      if (attempt) fail(*attempt, event.why);
      if (!was_briefed && count(&State::is_briefed) == 0 && ++failed_starts_ >= kMostFailedStarts)
        throw EnvironmentError("no worker can start: " + event.why);
    } else if (attempt) {
      take_reply(*attempt, event.reply);
    } else {
      check_briefed(event.reply.body);
      state.is_briefed = true;
      failed_starts_ = 0;
    }
  }

  static void check_briefed(const nlohmann::json& answer) {
    if (!answer.contains("refusal")) return;
    const std::string why = answer["refusal"];
    if (answer.value("bad_input", false)) throw InputError(why);
    throw EnvironmentError(why);
  }

  void take_reply(const Attempt& attempt, const worker::Message& reply) {
    if (!reply.body.contains("refusal") || reply.body.value("bad_input", false)) {
      work_.finish(attempt.job, reply);
    } else if (reply.body.value("disk_full", false)) {
      full_disk_ = reply.body["refusal"];
    } else {
      fail(attempt, reply.body["refusal"]);
    }
  }

  void fail(const Attempt& attempt, const std::string& why) {
    if (attempt.number < kAttempts) {
      again_.push_back({attempt.job, attempt.number + 1});
    } else {
      work_.give_up(attempt.job, why);
    }
  }

  Work& work_;
  Crew& crew_;
  worker::Message briefing_;
  std::map<Lane, State> lanes_;
  std::deque<Attempt> again_;
  int failed_starts_ = 0;
  std::string full_disk_;
};

}  // namespace

void work_off(Work& work, Crew& crew) { Dispatcher(work, crew).run(); }

}  // namespace kvet::cluster

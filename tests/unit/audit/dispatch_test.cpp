#include "cluster/dispatch.h"

#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "support/errors.h"

namespace kvet::cluster {
namespace {

using worker::Message;

class Numbers : public Work {
 public:
  explicit Numbers(Job count) : count_(count) {}

  Message briefing() override { return {}; }
  bool has_more() const override { return next_ < count_; }
  Job take(Lane) override { return next_++; }
  Message request_for(Job job) override { return {{{"job", job}}}; }
  void finish(Job job, const Message& reply) override {
    EXPECT_EQ(reply.body.at("job"), job);
    finished.push_back(job);
  }
  void give_up(Job job, const std::string&) override { given_up.push_back(job); }
  void show_progress(std::size_t) override {}

  std::vector<Job> finished;
  std::vector<Job> given_up;

 private:
  Job count_;
  Job next_ = 0;
};

// Its lanes answer in any order. One is lost where `answer` gives nothing.
class ScriptedCrew : public Crew {
 public:
  using Answer = std::function<std::optional<Message>(const Message&)>;

  explicit ScriptedCrew(Answer answer) : answer_(std::move(answer)) {
    while (next_ < 3) events_.push_back({Event::Kind::joined, next_++});
  }

  void send(Lane lane, const Message& request) override {
    if (const auto reply = answer_(request)) {
      events_.push_back({Event::Kind::replied, lane, *reply});
    } else {
      events_.push_back({Event::Kind::lost, lane, {}, "it died"});
      events_.push_back({Event::Kind::joined, next_++});
    }
  }

  std::optional<Event> wait() override {
    if (events_.empty()) throw std::logic_error("nothing is under way");
    std::swap(events_.front(), events_[random_() % events_.size()]);
    Event event = events_.front();
    events_.pop_front();
    return event;
  }

 private:
  Answer answer_;
  Lane next_ = 0;
  std::deque<Event> events_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

TEST(Dispatch, DoesEachJobOnceThoughLanesAreLost) {
  std::map<int, int> attempts;
  ScriptedCrew crew([&](const Message& request) -> std::optional<Message> {
    const int job = request.body.value("job", -1);
    if (job == 7 || (job % 3 == 0 && ++attempts[job] < 3)) return std::nullopt;
    return request;
  });
  Numbers work(10);
  work_off(work, crew);
  EXPECT_THAT(work.finished, testing::UnorderedElementsAre(0, 1, 2, 3, 4, 5, 6, 8, 9));
  EXPECT_THAT(work.given_up, testing::ElementsAre(7));
}

TEST(Dispatch, AFullDiskEndsTheWorkAndBlamesNoJob) {
  std::size_t answered = 0;
  ScriptedCrew crew([&](const Message& request) {
    if (request.body.value("job", 0) == 5)
      return Message{{{"refusal", "full"}, {"disk_full", true}}};
    answered += request.body.count("job");
    return request;
  });
  Numbers work(1000);
  EXPECT_THROW(work_off(work, crew), EnvironmentError);
  EXPECT_EQ(work.finished.size(), answered);
  EXPECT_LT(answered, 100U);
  EXPECT_TRUE(work.given_up.empty());
}

TEST(Dispatch, StopsIfNoLaneCanStart) {
  ScriptedCrew crew([](const Message&) { return std::nullopt; });
  Numbers work(1);
  EXPECT_THAT([&] { work_off(work, crew); },
              testing::ThrowsMessage<EnvironmentError>(testing::HasSubstr("it died")));
}

}  // namespace
}  // namespace kvet::cluster

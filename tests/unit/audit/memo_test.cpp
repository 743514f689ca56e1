#include <gtest/gtest.h>

#include <random>

#include "verify/oracle_memo.h"

namespace kvet::verify {
namespace {

using nlohmann::json;

// A reference whose output shows all that it may depend on.
class ModelReference {
 public:
  worker::Message answer(const worker::Message& message) {
    ++requests;
    const json& request = message.body;
    const std::string name = request.at("request");
    const std::string seed = request.value("seed", "");
    if (name == "construct") weights_ = seed, state_ = "";
    if (name == "redraw") weights_ += seed;
    if (name == "draw") inputs_ = seed;
    if (name == "run" && request.at("is_stateful")) state_ += inputs_;
    return {{{"output", name == "run" ? json{weights_, inputs_, state_} : json()}}};
  }

  int requests = 0;

 private:
  std::string weights_;
  std::string inputs_;
  std::string state_;
};

std::vector<json> some_verification(std::mt19937& random, bool is_stateful) {
  const auto with_seed = [&](const char* name) {
    return json{{"request", name}, {"seed", std::to_string(random() % 2)}};
  };
  std::vector<json> requests{{{"request", "load"}, {"path", random()}}, with_seed("construct")};
  for (int step = 0; step < 6; ++step) {
    if (const auto choice = random() % 6; choice < 2)
      requests.push_back(with_seed(choice == 0 ? "construct" : "redraw"));
    requests.push_back(with_seed("draw"));
    requests.push_back({{"request", "run"}, {"is_stateful", is_stateful}, {"watch_state", false}});
  }
  return requests;
}

// Gives how many requests reached the worker.
int converse(OracleMemo& memo, const std::vector<json>& requests) {
  ModelReference direct;
  ModelReference behind_memo;
  MemoisedDialogue dialogue(memo, "",
                            [&](const auto& request) { return behind_memo.answer(request); });
  for (const json& request : requests)
    EXPECT_EQ(dialogue.ask({request}).body, direct.answer({request}).body) << json(requests);
  return behind_memo.requests;
}

TEST(OracleMemo, AnswersAsTheWorkerWouldAndAsksItNothingTwice) {
  std::mt19937 random(8);  // NOLINT(bugprone-random-generator-seed)
  OracleMemo memo(1 << 24);
  for (int round = 0; round < 100; ++round) {
    const bool is_stateful = round % 2 == 0;
    memo.turn_to(is_stateful ? "one" : "another");
    const std::vector<json> requests = some_verification(random, is_stateful);
    converse(memo, requests);
    EXPECT_EQ(converse(memo, requests), 0);
  }
}

TEST(OracleMemo, KeepsNoInputsThatCannotBeDrawnAgain) {
  OracleMemo memo(1 << 20);
  MemoisedDialogue dialogue(memo, "",
                            [](const auto&) { return worker::Message{{{"is_alike", false}}}; });
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THROW(dialogue.ask({{{"request", "draw"}}}), UnrepeatableInputs);
}

TEST(OracleMemo, ForgetsTheProblemThatWasUsedLongestAgo) {
  OracleMemo memo(2500);
  for (const char* problem : {"a", "b", "a", "c"}) {
    memo.turn_to(problem);
    if (memo.find("key") == nullptr) memo.keep("key", {json::object(), {std::string(1000, 'x')}});
  }
  for (const std::string problem : {"a", "b", "c"}) {
    memo.turn_to(problem);
    EXPECT_EQ(memo.find("key") == nullptr, problem == "b") << problem;
  }
}

}  // namespace
}  // namespace kvet::verify

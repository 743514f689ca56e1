#include "worker/worker.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "support/errors.h"

namespace kvet::worker {
namespace {

using Cause = WorkerLost::Cause;

// A shell command that sends one message, of under 256 bytes.
std::string send(const std::string& text, const std::string& blob = "") {
  return fmt::format(R"(printf '\{:03o}\0\0\0\0\0\0\0%s' '{}{}' >&3; )", text.size(), text, blob);
}

Worker scripted(const std::string& script, Limits limits = {}) {
  return {{{"sh", "-c", send(R"({"blobs":[]})") + script}}, limits};
}

WorkerLost loss_of(const std::string& script, Limits limits = {}) {
  Worker worker = scripted(script, limits);
  try {
    worker.ask({});
  } catch (const WorkerLost& lost) {
    return lost;
  }
  throw std::logic_error("the worker answered");
}

TEST(Worker, AnswersWithBlobsAfterAskingAQuestion) {
  Worker worker = scripted(send(R"({"question":1,"blobs":[]})") +
                           send(R"({"answer":2,"blobs":[3]})", "abc") + "sleep 60");
  int questions = 0;
  const Message reply = worker.ask({}, [&](const Message& message) -> std::optional<Message> {
    if (!message.body.contains("question")) return std::nullopt;
    ++questions;
    return Message{};
  });
  EXPECT_EQ(questions, 1);
  EXPECT_EQ(reply.body.at("answer"), 2);
  EXPECT_EQ(reply.blobs, std::vector<std::string>{"abc"});
}

TEST(Worker, ReportsACrashWithItsLastWords) {
  const WorkerLost lost = loss_of("head -c 1 <&3 >/dev/null; echo last words; kill -SEGV $$");
  EXPECT_EQ(lost.cause, Cause::crash);
  EXPECT_STREQ(lost.what(), "crashed with SIGSEGV (Segmentation fault)");
  EXPECT_EQ(lost.output, "last words\n");
}

TEST(Worker, IsEndedAtEachLimit) {
  EXPECT_EQ(loss_of("yes", {.time = Seconds(0.1)}).cause, Cause::time);
  EXPECT_EQ(loss_of("for i in 1 2 3 4 5 6; do sleep 60 & done; wait", {.processes = 4}).cause,
            Cause::processes);
}

TEST(Worker, RefusesMalformedMessages) {
  const std::string nested =
      R"({"blobs":[],"a":)" + std::string(40, '[') + std::string(40, ']') + "}";
  for (const std::string& text : {std::string("[]"), std::string("{"), nested,
                                  std::string(R"({"blobs":[99999999999999]})")}) {
    EXPECT_EQ(loss_of(send(text) + "sleep 60").cause, Cause::protocol) << text;
  }
}

TEST(Worker, OneThatNeverStartsIsTheMachinesFault) {
  Worker worker({{"sh", "-c", "exit 1"}}, {});
  EXPECT_THROW(worker.wait_until_ready(), EnvironmentError);
}

}  // namespace
}  // namespace kvet::worker

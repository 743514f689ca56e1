#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "report/json.h"
#include "report/junit.h"
#include "report/sarif.h"
#include "report/terminal.h"
#include "support/text.h"

namespace kvet::report {
namespace {

using verify::Status;
using verify::Verdict;

verify::Result result_with(const std::vector<Status>& statuses, const std::string& message = "") {
  verify::Result result;
  for (const Status status : statuses) {
    result.gates.push_back({"values", status, message, {{.message = message}}});
  }
  return result;
}

TEST(Verdict, AGapIsNeverAPassAndNeverHidesAFailure) {
  EXPECT_EQ(result_with({Status::pass, Status::not_applicable}).verdict(), Verdict::pass);
  EXPECT_EQ(result_with({Status::pass, Status::inconclusive}).verdict(), Verdict::inconclusive);
  EXPECT_EQ(result_with({Status::inconclusive, Status::fail}).verdict(), Verdict::broken);
}

TEST(Verdict, FragileSaysThatTheProblemsOwnTermsAreMet) {
  verify::Result result = result_with({Status::fail, Status::declined});
  result.gates[0].findings[0].own_terms = false;
  EXPECT_EQ(result.verdict(), Verdict::fragile);
  EXPECT_TRUE(contains(to_junit(result, true), R"(failures="1")"));
  EXPECT_TRUE(contains(to_junit(result, false), R"(failures="0")"));
  result.gates[1].status = Status::inconclusive;
  result.gates[1].findings[0].severity = verify::Finding::Severity::gap;
  EXPECT_EQ(result.verdict(), Verdict::inconclusive);
}

TEST(Report, ASolutionsTextStaysTextInJunitAndSarif) {
  auto result = result_with({Status::fail}, "]]><a>\x01\xff [link](page)");
  result.solution = "my kernel#1.py";
  EXPECT_TRUE(contains(to_junit(result, true), "]]&gt;&lt;a&gt;\\x01\uFFFD"));
  const auto entry = nlohmann::json::parse(to_sarif(result, "1")).at("runs")[0].at("results")[0];
  EXPECT_FALSE(contains(entry.at("message").at("text").get<std::string>(), "]("));
  EXPECT_EQ(entry.at("/locations/0/physicalLocation/artifactLocation/uri"_json_pointer),
            "my%20kernel%231.py");
}

TEST(Report, ASolutionsTextCannotDriveTheTerminal) {
  const auto result = result_with({Status::fail}, "a\x1b[2J\xc2\x9b größe");
  EXPECT_TRUE(contains(to_text(result, Style(false)), "a\\x1b[2J\\x9b größe"));
}

TEST(Report, JsonSurvivesInvalidText) {
  const auto parsed = nlohmann::json::parse(to_json(result_with({Status::fail}, "a\xff")));
  EXPECT_EQ(parsed.at("schema"), 1);
  EXPECT_EQ(parsed.at("verdict"), "broken");
  EXPECT_EQ(parsed.at("gates").at(0).at("findings").at(0).at("message"), "a\uFFFD");
}

TEST(Report, WrapsLongMessagesAndLosesNothing) {
  std::string message;
  for (int i = 0; i < 60; ++i) message += "quiz ";
  const std::string text = to_text(result_with({Status::fail}, message), Style(false));
  for (const std::string_view line : lines_of(text)) EXPECT_LE(line.size(), 100U);
  EXPECT_EQ(std::ranges::count(text, 'q'), 60);
}

}  // namespace
}  // namespace kvet::report

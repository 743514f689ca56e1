#include <pugixml.hpp>

#include "campaign/toy.h"
#include "report/csv.h"
#include "support/text.h"

namespace kvet::inject {
namespace {

using Output = CampaignTest;

// The rows of a CSV file, as RFC 4180 reads them.
std::vector<std::vector<std::string>> csv_rows(const std::string& text) {
  std::vector<std::vector<std::string>> rows{{""}};
  bool is_quoted = false;
  for (std::size_t i = 0; i + 1 < text.size(); ++i) {
    if (text[i] == '"' && !(is_quoted && text[i + 1] == '"')) {
      is_quoted = !is_quoted;
    } else if (!is_quoted && text[i] == ',') {
      rows.back().emplace_back();
    } else if (!is_quoted && text[i] == '\n') {
      rows.push_back({""});
    } else {
      rows.back().back() += text[text[i] == '"' ? ++i : i];
    }
  }
  return rows;
}

TEST(Csv, TextStaysText) {
  EXPECT_EQ(report::csv_text("Paris"), "Paris");
  EXPECT_EQ(report::csv_text("=1+1"), "'=1+1");
  EXPECT_EQ(report::csv_text(" -2"), "' -2");
  EXPECT_EQ(report::csv_text("\t@SUM(A1)"), "\"'\t@SUM(A1)\"");
  EXPECT_EQ(report::csv_text("1/2"), "'1/2");
  EXPECT_EQ(report::csv_text("a;=1"), "\"a;=1\"");
  EXPECT_EQ(report::csv_text("a \"b\",\r\nc"), "\"a \"\"b\"\",\\x0d\nc\"");
  EXPECT_EQ(report::csv_text("caf\xc3\xa9 \xc3"), "café \uFFFD");
}

TEST_F(Output, AModelsTextStaysTextInEveryReport) {
  toy.title = "<b>&\x1b[2J";
  toy.answer = "=cmd(\"a\",\n\x1b[2J\xff";
  const Report report = analyse({run(sampled(40))}, {});
  write_folder(report, folder());

  EXPECT_THAT(to_text(report, report::Style(false)), Not(HasSubstr("\x1b")));
  const auto runs = csv_rows(read_file(folder() / "runs.csv"));
  ASSERT_EQ(runs.size(), 41);
  EXPECT_THAT(runs, testing::Each(testing::SizeIs(runs[0].size())));
  EXPECT_THAT(runs, testing::Contains(testing::Contains("'=cmd(\"a\",\n\\x1b[2J\uFFFD")));
  const auto groups = csv_rows(read_file(folder() / "groups.csv"));
  EXPECT_THAT(groups, testing::Each(testing::SizeIs(groups[0].size())));
  for (const std::string& name : plot_names()) {
    pugi::xml_document plot;
    ASSERT_TRUE(plot.load_file((folder() / name).c_str())) << name;
    EXPECT_STREQ(plot.child("svg").child_value("text"), "Soft errors in <b>&\\x1b[2J");
  }
}

TEST_F(Output, TheJsonSumsItsCampaigns) {
  run(sampled(160));
  toy.title = "other";
  run(sampled(40));
  const auto json = nlohmann::json::parse(to_json(analyse(campaigns_in(folder()), {})));
  const auto& outcomes = json["outcomes"];
  EXPECT_EQ(json["schema"], 1);
  EXPECT_EQ(json["runs"], 200);
  EXPECT_EQ(outcomes.size(), 3);
  EXPECT_EQ(outcomes["masked"].get<int>() + outcomes["sdc"].get<int>() + outcomes["due"].get<int>(),
            200);
  const auto& first = json["campaigns"][0];
  EXPECT_EQ(outcomes["sdc"], first["outcomes"]["sdc"].get<int>() +
                                 json["campaigns"][1]["outcomes"]["sdc"].get<int>());
  ASSERT_GT(first["metrics"]["error"]["all"]["non_finite"], 0);
  EXPECT_TRUE(first["metrics"]["error"]["all"]["mean"].is_number());
  EXPECT_EQ(first["examples"][0]["command"],
            "kvet inject --model toy --protect clamp --site " +
                first["examples"][0]["faults"][0]["site"].get<std::string>());
}

TEST_F(Output, APlotOfAnEarlierReportDoesNotStay) {
  write_folder(analyse({run(sampled(9))}, {}), folder());
  EXPECT_TRUE(fs::exists(folder() / "by-bit.svg"));
  Design design = sampled(9);
  design.plan.model = fault::Model::zero;
  write_folder(analyse({run(design)}, {}), folder());
  EXPECT_FALSE(fs::exists(folder() / "by-bit.svg"));
}

TEST_F(Output, AReplayTellsItsStory) {
  const Report report = analyse({run({.mode = Mode::replay, .sites = {{.bit = 29}}})}, {});
  const std::string story =
      to_story(report, report::Style(false),
               [](const auto&, std::uint32_t line) { return line == 3 ? "sum += a * b;" : ""; });
  for (const char* part :
       {"SDC", "linear.qkv of layer 0", "toy.cu:3", "| sum += a * b;",
        "0x3f800000 (1) became 0x1f800000 (5.421011e-20)", "\"1+1=\"", "beyond tolerance",
        R"("2" became "3")", "error 29", "masked, after an alarm"})
    EXPECT_THAT(story, HasSubstr(part));
}

}  // namespace
}  // namespace kvet::inject

#include "campaign/toy.h"

namespace kvet::inject {
namespace {

class Stores : public CampaignTest {
 protected:
  fs::path file() const { return Store::file_in(folder()); }

  void expect_refusal(const std::string& cause) {
    const std::string before = read_file(file());
    EXPECT_THAT([&] { run(sampled(5)); }, refuses_with(cause));
    EXPECT_THAT([&] { campaigns_in(folder()); }, refuses_with(cause));
    EXPECT_TRUE(read_file(file()) == before);
  }
};

TEST_F(Stores, TheFirstFormatStillOpens) {
  const Report report = analyse(campaigns_in(KVET_STORED "/campaign-1"), {.error_rate = 1e-9});
  const Analysis& old = report.campaigns.at(0);
  EXPECT_EQ(old.label, "toy");
  EXPECT_TRUE(old.is_finished());
  EXPECT_EQ(old.total.runs(), 20);
  EXPECT_EQ(old.total.of(kSdc).part.runs, 10);
  EXPECT_EQ(old.total.of(kDue).part.runs, 2);
  const Group& floats = old.groups.at({Dimension::instruction_class, "floating-point"});
  EXPECT_EQ(floats.tally.runs(), 17);
  EXPECT_EQ(floats.share, 0.75);
  EXPECT_EQ(old.metrics.at("error").all.most, 31);
  EXPECT_EQ(old.protections.at(Protection::clamp).cost.clean_runs, 50);
  EXPECT_DOUBLE_EQ(old.expectation->faults, 8e-3);
}

TEST_F(Stores, KeepsEveryPartOfARun) {
  Store store(folder(), Store::Access::write);
  const Store::Id id = store.describe("key", {});
  const Injected injected{
      {.block = ~0ULL, .model = fault::Model::random, .value = ~0ULL},
      {{fault::Class::load, 64, true}, "ld", "k'\"", "a.cu", 1, 2, "norm", -1, 4},
      {1, ~0ULL, 1ULL << 63}};
  const std::string detail("'); DROP TABLE runs; \0\xff", 23);
  store.add(id, {3, 1, 0.25, Outcome::trap, detail, {injected}, {{"a", NAN}, {"b", -INFINITY}}});
  std::vector<StoredRun> runs;
  store.for_each_run(id, 4, [&](const StoredRun& run) { runs.push_back(run); });
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].detail, detail);
  EXPECT_EQ(runs[0].faults.at(0).fault, injected.fault);
  EXPECT_EQ(runs[0].faults[0].firing, injected.firing);
  EXPECT_EQ(groups_of(runs[0].faults[0].location, {}), groups_of(injected.location, {}));
  EXPECT_TRUE(std::isnan(runs[0].metrics.at("a")));
  EXPECT_EQ(runs[0].metrics.at("b"), -INFINITY);
}

TEST_F(Stores, TheFilesOfAKilledCampaignResume) {
  const auto store = std::make_shared<Store>(folder(), Store::Access::write);
  const StoredCampaign whole = run_campaign(toy, method, sampled(12), store, [&](auto done, auto) {
    if (done == 5) fs::copy(folder(), folder("killed"));
  });
  EXPECT_EQ(analyse(campaigns_in(folder("killed")), {}).campaigns.at(0).total.runs(), 5);
  EXPECT_EQ(everything({run(sampled(12), "killed")}), everything({whole}));
  EXPECT_EQ(toy.inputs_run.size(), 12 + 7);
}

TEST_F(Stores, HasOneWriterAndAnyNumberOfReaders) {
  const StoredCampaign held = run(sampled(5));
  EXPECT_THAT([&] { run(sampled(9)); }, refuses_with("another campaign is running"));
  EXPECT_EQ(everything(campaigns_in(folder())), everything({held}));
}

TEST_F(Stores, RefusesAFileThatIsNoDatabase) {
  fs::create_directories(folder());
  write_file(file(), std::string(5000, 'x'));
  expect_refusal("not a database");
}

TEST_F(Stores, RefusesAnotherProgramsDatabase) {
  fs::create_directories(folder());
  store::Database(file(), true).execute("CREATE TABLE runs (miles REAL)");
  expect_refusal("kvet inject did not write it");
}

TEST_F(Stores, RefusesANewerFormat) {
  run(sampled(5));
  store::Database(file(), true).execute("PRAGMA user_version = 2");
  expect_refusal("its format is 2");
}

TEST_F(Stores, RefusesOneThatIsCutShort) {
  run(sampled(50));
  fs::resize_file(file(), fs::file_size(file()) / 2);
  expect_refusal("cannot use the store");
}

TEST_F(Stores, RefusesADescriptionThatWasEdited) {
  run(sampled(5));
  store::Database(file(), true).execute("UPDATE campaigns SET description = '{}'");
  EXPECT_THAT([&] { run(sampled(5)); }, refuses_with("description cannot be read"));
}

TEST_F(Stores, RefusesWhatIsNoFolderOfCampaigns) {
  EXPECT_THAT([&] { campaigns_in(folder()); }, refuses_with("is no folder of campaigns"));
  write_file(folder(), "notes");
  EXPECT_THAT([&] { run(sampled(5)); }, refuses_with("it is a file"));
}

}  // namespace
}  // namespace kvet::inject

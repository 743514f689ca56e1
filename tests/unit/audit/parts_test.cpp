#include <gmock/gmock.h>

#include "audit/bundle.h"
#include "audit/operator_class.h"
#include "audit/queue.h"
#include "audit/sources/problem_folder.h"
#include "support/errors.h"
#include "tolerance/error_map.h"

namespace kvet::audit {
namespace {

using testing::ElementsAre;

TEST(Queue, ALaneStaysWithItsProblemAndThenHelpsTheBusiest) {
  Queue queue;
  for (int row = 0; row < 8; ++row) queue.add(row, row < 5 ? "a" : row < 7 ? "b" : "c");
  std::vector<std::int64_t> taken;
  for (const int lane : {0, 1, 1, 1, 1, 0, 1, 1}) taken.push_back(queue.take(lane));
  EXPECT_THAT(taken, ElementsAre(0, 5, 6, 7, 3, 1, 4, 2));
  EXPECT_EQ(queue.size(), 0U);
}

TEST(ProblemFolder, FindsAProblemByItsLevelAndNumber) {
  const TemporaryFolder folder;
  for (const char* name : {"level1/1_A.py", "level1/10_B.py", "level2/1_C.py"}) {
    fs::create_directories((folder.path() / name).parent_path());
    write_file(folder.path() / name, "");
  }
  const ProblemFolder problems(folder.path());
  EXPECT_EQ(problems.find(plain_number("Level 2"), plain_number("1.0")).stem(), "1_C");
  EXPECT_EQ(problems.find("", "10").stem(), "10_B");
  EXPECT_THROW(problems.find("", "1"), InputError);
  EXPECT_THROW(problems.find("2", "10"), InputError);
}

TEST(Bundle, IsTheSameHoweverItsTextWasSaved) {
  const auto digest = [](const char* text) {
    return Bundle::of_text(Role::solution, text).digest();
  };
  EXPECT_EQ(digest("\xEF\xBB\xBFx = 1\r\n"), digest("x = 1\n"));
  EXPECT_NE(digest("x = 2\n"), digest("x = 1\n"));
}

TEST(Bundle, StaysInItsFolder) {
  const TemporaryFolder folder;
  EXPECT_THROW((Bundle{{{"../outside", ""}}}.unpack(folder.path() / "inside")), InputError);
  EXPECT_FALSE(fs::exists(folder.path() / "outside"));
}

TEST(OperatorClass, IsThatOfTheHardestFunction) {
  EXPECT_EQ(operator_class_of({"relu", "conv2d", "softmax"}), "convolution");
  EXPECT_EQ(operator_class_of({"add", "relu"}), "elementwise");
}

TEST(ErrorMap, HasACellForEachElementOfASmallTensor) {
  tolerance::ErrorMapper mapper({2, 1, 3, 1});
  mapper.add(2);
  mapper.add(3);
  EXPECT_THAT(mapper.map().rows, ElementsAre("009", "900"));
}

TEST(ErrorMap, ShowsOneWrongElementAmongMany) {
  tolerance::ErrorMapper mapper({1000, 1000});
  mapper.add(999'999);
  const std::vector<std::string> rows = mapper.map().rows;
  ASSERT_EQ(rows.size(), 32U);
  EXPECT_EQ(rows.front(), std::string(64, '0'));
  EXPECT_EQ(rows.back(), std::string(63, '0') + "1");
}

}  // namespace
}  // namespace kvet::audit

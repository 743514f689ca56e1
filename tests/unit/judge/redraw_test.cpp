#include "verify/redraw.h"

#include <gmock/gmock.h>

namespace kvet::verify {
namespace {

HeldTensor ones(const std::string& name) { return {"parameter " + name, {8}, 1, 1}; }

TEST(Redraw, NamesakesGetValuesOfTheirOwn) {
  const HeldTensors both = {ones("a"), ones("b"), {"parameter drawn", {8}, -0.3, 0.4}};
  const Redraw plan = plan_redraw(both, both, true);
  EXPECT_EQ(plan.reference, plan.solution);
  EXPECT_EQ(plan.reference.size(), 2);
  EXPECT_NE(plan.reference.at("parameter a"), plan.reference.at("parameter b"));
}

TEST(Redraw, RenamedOnesThatLookAlikeGetTheSameValues) {
  const Redraw plan = plan_redraw({ones("a"), ones("b")}, {ones("c"), ones("d")}, true);
  EXPECT_EQ(plan.reference.at("parameter a"), plan.solution.at("parameter d"));
  EXPECT_EQ(plan.reference.at("parameter b"), plan.solution.at("parameter c"));
  EXPECT_FALSE(plan.names_agree);
}

TEST(Redraw, OneThatIsLeftOutIsRedrawnUnlessItMayBeFusedIntoAnother) {
  EXPECT_THAT(plan_redraw({ones("a")}, {}, true).dropped, testing::ElementsAre("parameter a"));
  const HeldTensor fused{"parameter both", {16}, 1, 1};
  EXPECT_TRUE(plan_redraw({ones("a"), ones("b")}, {fused}, true).reference.empty());
}

}  // namespace
}  // namespace kvet::verify

#include "observers/race_detector.h"

#include <fmt/format.h>

#include <random>

#include "vgpu/expect.h"

namespace kvet::vgpu {
namespace {

class Races : public OnEachTarget {
 protected:
  Races() { device.add_observer(observers::make_race_detector()); }

  // %r10 is the address of the thread's own word of shared memory, and %r11 that of `partner`'s.
  LaunchResult exchange(int partner, std::string_view between) {
    return run_body(
        fmt::format(".shared .align 4 .b8 words[256]; mov.u32 %r9, words;"
                    "mad.lo.u32 %r10, %t, 4, %r9; xor.b32 %r8, %t, {};"
                    "mad.lo.u32 %r11, %r8, 4, %r9; add.u32 %r1, %t, 1;\n"
                    ".loc 1 10 0\n st.shared.u32 [%r10], %r1; {}\n"
                    ".loc 1 20 0\n ld.shared.u32 %r2, [%r11]; st.global.u32 [%w0], %r2;",
                    partner, between),
        {1}, {64}, {words}, ".file 1 \"k.cu\"\n");
  }

  // Each block publishes a word and counts itself. The last to do so reads the first one's word.
  LaunchResult read_in_last_block(std::string_view fence) {
    std::ranges::fill(flags, 0);
    return run_body(fmt::format("add.u32 %r1, %i, 1; st.global.u32 [%w0], %r1; {}"
                                "atom.global.add.u32 %r2, [%a1], 1; setp.ne.u32 %p1, %r2, 3;"
                                "@%p1 ret; ld.global.u32 %r3, [%a0]; st.global.u32 [%a1+4], %r3;",
                                fence),
                    {4}, {1}, {words, flags});
  }

  static std::vector<FindingKind> kinds(const LaunchResult& result) {
    std::vector<FindingKind> found(result.findings.size());
    std::ranges::transform(result.findings, found.begin(), &Finding::kind);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  std::span<U32> words = array(std::vector<U32>(256));
  std::span<U32> flags = array(std::vector<U32>(2));
};
KVET_ON_EACH_TARGET(Races);

TEST_P(Races, AcrossWarpsOnlyABlockBarrierOrders) {
  const LaunchResult racing = exchange(32, "");
  ASSERT_EQ(kinds(racing), std::vector{FindingKind::kRace});
  const Finding& finding = racing.findings[0];
  EXPECT_EQ(finding.source.line + finding.other->source.line, 30);
  EXPECT_EQ(finding.thread.x ^ finding.other->thread.x, 32);
  EXPECT_EQ(kinds(exchange(32, "bar.warp.sync -1;")), std::vector{FindingKind::kRace});
  EXPECT_EQ(kinds(exchange(32, "membar.cta;")), std::vector{FindingKind::kRace});
  EXPECT_TRUE(is_clean(exchange(32, "bar.sync 0;")));
}

TEST_P(Races, WithinAWarpOnlyLanesThatMeetAreOrdered) {
  constexpr auto kEachHalfMeets =
      "and.b32 %r3, %t, 16; shl.b32 %r4, 0xFFFF, %r3; bar.warp.sync %r4;";
  EXPECT_EQ(kinds(exchange(1, "")), std::vector{FindingKind::kWarpRace});
  EXPECT_TRUE(is_clean(exchange(1, "bar.warp.sync -1;")));
  EXPECT_TRUE(is_clean(exchange(1, kEachHalfMeets)));
  EXPECT_EQ(kinds(exchange(16, kEachHalfMeets)), std::vector{FindingKind::kWarpRace});
  EXPECT_TRUE(is_clean(exchange(0, "")));
}

TEST_P(Races, AFlagOrdersBlocksOnlyAfterADeviceFence) {
  EXPECT_TRUE(is_clean(read_in_last_block("membar.gl;")));
  EXPECT_EQ(kinds(read_in_last_block("membar.cta;")), std::vector{FindingKind::kRace});
  const LaunchResult racing = read_in_last_block("");
  ASSERT_EQ(kinds(racing), std::vector{FindingKind::kRace});
  EXPECT_EQ(racing.findings[0].block.x, 3);
  EXPECT_EQ(racing.findings[0].other->block->x, 0);
}

TEST_P(Races, AtomicsRaceOnlyWithPlainAccesses) {
  EXPECT_TRUE(is_clean(run_body("red.global.add.u32 [%a0], 1;", {4}, {64}, {words})));
  const LaunchResult racing =
      run_body("setp.eq.u32 %p1, %i, 70; @%p1 st.global.u32 [%a0], 0; red.global.add.u32 [%a0], 1;",
               {4}, {64}, {words});
  EXPECT_TRUE(std::ranges::count(kinds(racing), FindingKind::kRace) > 0);
}

TEST_P(Races, AThreadsOwnAtomicDoesNotHideItsStore) {
  const LaunchResult racing =
      run_body("setp.eq.u32 %p1, %i, 0; @%p1 st.global.u32 [%a0], 5; red.global.add.u32 [%a0], 1;",
               {2}, {1}, {words});
  EXPECT_EQ(kinds(racing), std::vector{FindingKind::kRace});
}

TEST_P(Races, WritesOfOneValueAreToldApart) {
  EXPECT_EQ(kinds(run_body("st.global.u32 [%a0], 7;", {2}, {64}, {words})),
            std::vector{FindingKind::kSameValueRace});
  EXPECT_EQ(kinds(run_body("st.global.u32 [%a0], %i;", {2}, {1}, {words})),
            std::vector{FindingKind::kRace});
}

TEST_P(Races, NeighbouringBytesAndLaterLaunchesDoNotConflict) {
  for (const char* owner : {"%i", "%r1"}) {
    EXPECT_TRUE(is_clean(run_body(fmt::format("sub.u32 %r1, 127, %i; mad.wide.u32 %d1, {}, 1, %a0;"
                                              "st.global.u8 [%d1], %i;",
                                              owner),
                                  {2}, {64}, {words})));
  }
}

// Thread t touches word (t * stride + shift) % 128, or nothing if it is not among the first few.
struct Step {
  bool writes;
  U32 stride;
  U32 shift;
  U32 threads;
  int barriers_before;
};

bool conflict(const Step& a, const Step& b, U32 block) {
  for (U32 s = 0; s < a.threads; ++s) {
    for (U32 t = 0; t < b.threads; ++t) {
      const bool is_ordered = s / block == t / block && a.barriers_before != b.barriers_before;
      if (s != t && !is_ordered && (a.writes || b.writes) &&
          (s * a.stride + a.shift) % 128 == (t * b.stride + b.shift) % 128) {
        return true;
      }
    }
  }
  return false;
}

TEST_P(Races, RandomProgramsRaceExactlyWhenSomePairOfAccessesDoes) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  const auto one_of = [&](std::vector<U32> values) { return values[random() % values.size()]; };
  std::array<int, 2> outcomes{};
  for (int round = 0; round < 300; ++round) {
    const bool is_shared = round % 3 == 0;
    const U32 block = is_shared ? 128 : 64;
    std::string body =
        is_shared ? ".shared .align 4 .b8 words[512]; mov.u64 %d9, words;" : "mov.u64 %d9, %a0;";
    std::vector<Step> steps;
    for (int i = 0, barriers = 0; i < 4; ++i) {
      if (random() % 3 != 0) {
        body += "bar.sync 0;";
        ++barriers;
      }
      const Step& step =
          steps.emplace_back(Step{random() % 2 == 0, one_of({1, 1, 1, 3}), one_of({0, 0, 0, 1, 32}),
                                  one_of({1, 20, 32, 64, 128}), barriers});
      body += fmt::format(
          "mad.lo.u32 %r1, %i, {}, {}; and.b32 %r1, %r1, 127; mad.wide.u32 %d1, %r1, 4, %d9;"
          "setp.lt.u32 %p1, %i, {}; add.u32 %r2, %i, {};",
          step.stride, step.shift, step.threads, 1000 * (4 * round + i + 1));
      body += fmt::format(
          fmt::runtime(step.writes ? "@%p1 st.{}.u32 [%d1], %r2;" : "@%p1 ld.{}.u32 %r3, [%d1];"),
          is_shared ? "shared" : "global");
    }
    const bool races = std::ranges::any_of(steps, [&](const Step& a) {
      return std::ranges::any_of(steps, [&](const Step& b) { return conflict(a, b, block); });
    });
    ++outcomes[races ? 1 : 0];
    EXPECT_EQ(!run_body(body, {128 / block}, {block}, {words}).findings.empty(), races) << body;
  }
  EXPECT_GT(std::ranges::min(outcomes), 50);
}

}  // namespace
}  // namespace kvet::vgpu

#include "toolchain/cache.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>

#include "support/errors.h"
#include "toolchain/digest.h"

namespace kvet::toolchain {
namespace {

Cache::Maker writes(const std::string& content) {
  return [content](const Workspace& workspace) {
    workspace.write("file", content);
    return std::vector<fs::path>{"file"};
  };
}

class CacheTest : public testing::Test {
 protected:
  Cache open(std::uint64_t limit = 1 << 30) const { return {root_.path(), limit}; }

  std::ptrdiff_t workspaces() const {
    return std::distance(fs::directory_iterator(root_.path() / "v1/work"), {});
  }

  static void age(const Cache::Entry& entry, int hours) {
    fs::last_write_time(entry.folder, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  }

  TemporaryFolder root_;
  const Cache::Key key_{"test", {"input"}};
};

TEST(Digest, IsSha256) {
  const TemporaryFolder folder;
  write_file(folder.path() / "file", "abc");
  EXPECT_EQ(digest_of_file(folder.path() / "file"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Digest, KeepsPartsApart) { EXPECT_NE(digest_of({"ab", "c"}), digest_of({"a", "bc"})); }

TEST_F(CacheTest, MakesEachKeyOnce) {
  EXPECT_TRUE(open().obtain(key_, writes("first")).fresh);
  const Cache::Entry again = open().obtain(key_, writes("second"));
  EXPECT_FALSE(again.fresh);
  EXPECT_EQ(read_file(again.folder / "file"), "first");
  EXPECT_TRUE(open().obtain({"test", {"other"}}, writes("third")).fresh);
  EXPECT_EQ(workspaces(), 0);
}

TEST_F(CacheTest, ConcurrentBuildersShareOneBuild) {
  constexpr int kBuilders = 6;
  std::atomic<int> builds = 0;
  std::latch ready(kBuilders);
  std::vector<std::jthread> builders(kBuilders);
  for (std::jthread& builder : builders) {
    builder = std::jthread([&] {
      const Cache cache = open();
      ready.count_down();
      const Cache::Entry entry = cache.obtain(key_, [&](const Workspace& workspace) {
        ++builds;
        ready.wait();
        return writes("whole")(workspace);
      });
      EXPECT_EQ(read_file(entry.folder / "file"), "whole");
    });
  }
  builders.clear();
  EXPECT_EQ(builds, 1);
}

TEST_F(CacheTest, AKilledBuilderLeavesNoLockAndNoEntry) {
  const pid_t builder = fork();
  if (builder == 0) {
    open().obtain(key_, [](const Workspace& workspace) -> std::vector<fs::path> {
      workspace.write("file", "half");
      raise(SIGKILL);
      return {};
    });
    _exit(0);
  }
  int status = 0;
  waitpid(builder, &status, 0);
  ASSERT_TRUE(WIFSIGNALED(status));
  ASSERT_EQ(workspaces(), 1);

  EXPECT_EQ(read_file(open().obtain(key_, writes("whole")).folder / "file"), "whole");
  EXPECT_EQ(workspaces(), 0);
}

TEST_F(CacheTest, SweepingSparesALiveWorkspace) {
  const Workspace live = open().workspace();
  open();
  EXPECT_TRUE(fs::exists(live.path()));
}

TEST_F(CacheTest, KeepsNothingOfAFailedBuild) {
  const auto fail = [](const Workspace&) -> std::vector<fs::path> { throw EnvironmentError("no"); };
  EXPECT_THROW(open().obtain(key_, fail), EnvironmentError);
  EXPECT_EQ(workspaces(), 0);
  EXPECT_TRUE(open().obtain(key_, writes("whole")).fresh);
}

TEST_F(CacheTest, RebuildsADamagedEntry) {
  const fs::path folder = open().obtain(key_, writes("good")).folder;
  for (const char* file : {"file", "manifest"}) {
    write_file(folder / file, "evil");
    EXPECT_FALSE(Cache::is_intact(folder));
    EXPECT_TRUE(open().obtain(key_, writes("good")).fresh);
    EXPECT_EQ(read_file(folder / "file"), "good");
  }
}

TEST_F(CacheTest, FollowsNoLinkInAWorkspace) {
  const fs::path outside = root_.path() / "outside";
  write_file(outside, "private");
  const auto plant = [&](const Workspace& workspace) {
    fs::create_symlink(outside, workspace.path() / "written");
    workspace.write("written", "new");
    fs::create_symlink(outside, workspace.path() / "file");
    EXPECT_EQ(workspace.read("file"), std::nullopt);
    return std::vector<fs::path>{"file"};
  };
  EXPECT_THROW(open().obtain(key_, plant), EnvironmentError);
  EXPECT_EQ(read_file(outside), "private");
}

TEST_F(CacheTest, EvictsTheLeastRecentlyUsed) {
  const Cache cache = open(30);
  const auto obtain = [&](const char* name) {
    return cache.obtain({"test", {name}}, writes("ten bytes."));
  };
  const Cache::Entry reused = obtain("reused");
  const Cache::Entry oldest = obtain("oldest");
  const Cache::Entry newer = obtain("newer");
  age(reused, 3);
  age(oldest, 2);
  age(newer, 1);
  obtain("reused");
  obtain("fourth");
  EXPECT_TRUE(fs::exists(reused.folder));
  EXPECT_FALSE(fs::exists(oldest.folder));
  EXPECT_TRUE(fs::exists(newer.folder));
}

TEST_F(CacheTest, SparesEntriesThatMayBeInUse) {
  const Cache::Entry first = open(1).obtain(key_, writes("too large"));
  open(1).obtain({"test", {"other"}}, writes("too large"));
  EXPECT_TRUE(fs::exists(first.folder));
}

TEST_F(CacheTest, ASnapshotsPathDependsOnContentsAlone) {
  const auto snapshot_of = [&](const char* content) {
    const TemporaryFolder folder;
    fs::create_directory(folder.path() / "nested");
    write_file(folder.path() / "nested/a.h", content);
    return open().snapshot("headers", folder.path());
  };
  EXPECT_EQ(snapshot_of("one"), snapshot_of("one"));
  EXPECT_EQ(read_file(snapshot_of("two") / "nested/a.h"), "two");
}

}  // namespace
}  // namespace kvet::toolchain

#include <gtest/gtest.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>

#include "cudart/fatbin.h"
#include "cudart/link.h"
#include "ptx/parser.h"

// tests/e2e/test_run.py reads fatbins that nvcc wrote. These are the ones that it would not.
namespace kvet::cudart {
namespace {

constexpr std::uint16_t kPtxKind = 1;
constexpr std::uint16_t kMachineCode = 2;
constexpr std::uint64_t kLz4 = 0x2000;
constexpr std::uint64_t kZstd = 0x8000;
constexpr std::uint64_t kExactArch = 0x100000;

template <typename T>
void put(std::string& bytes, std::size_t offset, T value) {
  std::memcpy(&bytes[offset], &value, sizeof value);
}

std::string entry(std::uint16_t kind, std::uint32_t arch, const std::string& payload,
                  std::uint64_t flags = 0, std::uint64_t text_bytes = 0) {
  std::string header(64, '\0');
  put(header, 0, kind);
  put<std::uint32_t>(header, 4, header.size());
  put<std::uint64_t>(header, 8, payload.size());
  put<std::uint32_t>(header, 16, payload.size());
  put(header, 28, arch);
  put(header, 40, flags);
  put(header, 56, text_bytes);
  return header + payload;
}

std::string extract(const std::string& entries, int capability) {
  std::string header(16, '\0');
  put<std::uint32_t>(header, 0, 0xba55ed50);
  put<std::uint16_t>(header, 6, header.size());
  put<std::uint64_t>(header, 8, entries.size());
  return extract_ptx((header + entries).data(), capability);
}

TEST(Fatbin, GivesTheNewestPtxThatRuns) {
  const std::string entries = entry(kPtxKind, 80, "eighty") + entry(kMachineCode, 86, "sass") +
                              entry(kPtxKind, 90, "exact", kExactArch) +
                              entry(kPtxKind, 120, "late");
  EXPECT_EQ(extract(entries, 89), "eighty");
  EXPECT_EQ(extract(entries, 90), "exact");
  EXPECT_EQ(extract(entries, 100), "eighty");
  EXPECT_THROW(extract(entries, 75), NoSuitablePtx);
  EXPECT_THROW(extract(entry(kMachineCode, 90, "sass"), 90), NoSuitablePtx);
}

TEST(Fatbin, DecompressesAndRefusesDamage) {
  const std::string text(200, 'x');
  std::string lz4(100, '\0');
  lz4.resize(LZ4_compress_default(text.data(), lz4.data(), 200, 100));
  std::string zstd(100, '\0');
  zstd.resize(ZSTD_compress(zstd.data(), zstd.size(), text.data(), text.size(), 1));
  for (const auto& [flag, packed] : {std::pair{kLz4, lz4}, {kZstd, zstd}}) {
    const std::string whole = entry(kPtxKind, 80, packed, flag, text.size());
    EXPECT_EQ(extract(whole, 90), text);
    EXPECT_THROW(extract(entry(kPtxKind, 80, packed, flag, 10), 90), DamagedImage);
    EXPECT_THROW(extract(entry(kPtxKind, 80, packed, flag, std::uint64_t{1} << 40), 90),
                 DamagedImage);
    for (std::size_t size = 1; size < whole.size(); ++size) {
      EXPECT_THROW(extract(whole.substr(0, size), 90), DamagedImage) << size;
    }
  }
}

TEST(Link, SharesVisibleNamesAndKeepsPrivateOnesApart) {
  const std::string head = ".version 8.0\n.target sm_80\n.address_size 64\n";
  const ptx::Module linked = link({ptx::parse(head + R"(
      .extern .global .u32 shared;
      .global .u32 own = 1;
      .weak .func helper() { ret; }
      .visible .entry first() { st.global.u32 [shared], 0; call helper, (); })"),
                                   ptx::parse(head + R"(
      .global .u32 own = 2;
      .visible .global .u32 shared = 3;
      .visible .func helper() { st.global.u32 [own], 0; })")});
  const auto stored_variable = [&](const ptx::Function& function) {
    return linked.variables[function.body.at(0).operands.at(0).elements.at(0).index].initial.at(0);
  };
  EXPECT_EQ(linked.variables.size(), 3U);
  EXPECT_EQ(linked.functions.size(), 2U);
  EXPECT_EQ(stored_variable(*linked.find_function("first")), 3);
  EXPECT_EQ(stored_variable(*linked.find_function("helper")), 2);
}

}  // namespace
}  // namespace kvet::cudart

// ldmatrix and stmatrix of bytes, and st.bulk.
#include "tensor_cores/watched.h"

namespace kvet::vgpu {
namespace {

class ByteMatrices : public Watched {
 protected:
  // Before it, byte i of the tile's first 256 is i, and %r12 is the thread's line of 16. The result
  // is those bytes after it, and then each thread's %r1 and %r2.
  std::span<std::uint8_t> run_on_lines(std::string_view instruction) {
    EXPECT_TRUE(is_clean(run_with_tile(
        fmt::format("mad.lo.u32 %r1, %t, 0x08080808, 0x03020100; add.u32 %r2, %r1, 0x04040404;"
                    "mad.lo.u32 %r3, %t, 8, %r10; st.shared.v2.u32 [%r3], {{%r1, %r2}};"
                    "mad.lo.u32 %r12, %t, 16, %r10; bar.sync 0; {}; bar.sync 0;"
                    "mad.wide.u32 %d1, %t, 8, %a1; st.global.v2.u32 [%d1+256], {{%r1, %r2}};"
                    "ld.shared.u64 %d2, [%r3]; st.global.u64 [%d1], %d2;",
                    instruction),
        32)));
    return {reinterpret_cast<std::uint8_t*>(output.data()), 512};
  }
};
KVET_ON_EACH_TARGET(ByteMatrices);

TEST_P(ByteMatrices, ALoadTransposesSixteenLines) {
  const auto bytes =
      run_on_lines("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%r1, %r2}, [%r12]");
  EXPECT_TRUE(each_is(bytes.last(256), [](U32 i) {
    const U32 thread = i / 8;
    return (thread % 4 * 4 + i % 4) * 16 + thread / 4 + i / 4 % 2 * 8;
  }));
}

TEST_P(ByteMatrices, ALoadWidensPackedElements) {
  for (const unsigned bits : {4, 6}) {
    const auto bytes = run_on_lines(
        fmt::format("ldmatrix.sync.aligned.m8n16.x2.shared.b8x16.{} {{%r1, %r2}}, [%r12]",
                    bits == 4 ? "b4x16_p64" : "b6x16_p32"));
    EXPECT_TRUE(each_is(bytes.last(256), [&](U32 i) {
      const U32 line = i / 32 + i / 4 % 2 * 8;
      const U32 bit = (i / 8 % 4 * 4 + i % 4) * bits;
      const U32 byte = line * 16 + bit / 8;
      return (byte | (byte + 1) << 8) >> bit % 8 & ((1 << bits) - 1);
    }));
  }
}

TEST_P(ByteMatrices, AStoreTransposesSixteenRows) {
  const auto bytes =
      run_on_lines("stmatrix.sync.aligned.m16n8.x2.trans.shared.b8 [%r12], {%r1, %r2}");
  EXPECT_TRUE(each_is(bytes.first(256), [](U32 i) {
    const U32 row = i % 16;
    const U32 column = i / 16 % 8;
    return (row % 8 * 4 + column / 2) * 8 + i / 128 * 4 + row / 8 * 2 + column % 2;
  }));
}

TEST_P(ByteMatrices, ABulkStoreClearsItsBytesAndNoOthers) {
  const auto bytes = run_on_lines("@%p0 st.bulk.weak.shared::cta [tile+8], 200, 0");
  EXPECT_TRUE(each_is(bytes.first(256), [](U32 i) { return i - 8 < 200 ? 0 : i; }));
  EXPECT_TRUE(ends_with(run_with_tile("@%p0 st.bulk.shared::cta [tile], 12, 0;"),
                        FindingKind::kMisaligned, "a multiple of 8"));
}

}  // namespace
}  // namespace kvet::vgpu

// The back end of tcgen05, for core.cuh. One thread issues the products, and the sums lie in tensor
// memory, 64 columns for each slot.
#pragma once

namespace kvet::gated_delta {

class Core {
 public:
  struct Sum {
    unsigned address;
    bool has_terms;
  };

  __device__ Core() {
    __shared__ std::uint64_t mbarrier;
    __shared__ unsigned allocation;
    mbarrier_ = shared_address(&mbarrier);
    if (threadIdx.x < 32) {
      asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(
                       shared_address(&allocation)),
                   "n"(kColumns)
                   : "memory");
      asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
    }
    if (is_issuer())
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(mbarrier_) : "memory");
    begin();
    memory_ = allocation;
  }

  __device__ ~Core() {
    synchronise();
    if (threadIdx.x < 32)
      asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" ::"r"(memory_),
                   "n"(kColumns));
  }

  Core(const Core&) = delete;

  __device__ Sum sum(int slot) const { return {memory_ + slot * kSide, false}; }

  __device__ void begin() const {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    synchronise();
  }

  template <bool kTransposesLeft, bool kTransposesRight>
  __device__ void add(Sum& sum, Factor<kTransposesLeft> left, Factor<kTransposesRight> right,
                      Steps steps = {}) const {
    // Sums in fp32, factors in fp16, and which of them run along m or n; then n and m.
    constexpr unsigned kInstruction = 1 << 4 | kTransposesLeft << 15 | kTransposesRight << 16 |
                                      kSide >> 3 << 17 | kSide >> 4 << 24;
    if (is_issuer()) {
      KVET_EACH(i, steps.count) {
        asm volatile(
            "{ .reg .pred adds; setp.ne.u32 adds, %4, 0;\n"
            "tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, adds; }" ::"r"(sum.address),
            "l"(descriptor(left, steps.first + i)), "l"(descriptor(right, steps.first + i)),
            "r"(kInstruction), "r"(unsigned{sum.has_terms || i > 0})
            : "memory");
      }
    }
    sum.has_terms = true;
  }

  __device__ void finish() {
    if (is_issuer()) {
      asm volatile(
          "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(
              mbarrier_)
          : "memory");
    }
    for (unsigned is_done = 0; is_done == 0;) {
      asm volatile(
          "{ .reg .pred done; mbarrier.try_wait.parity.shared::cta.b64 done, [%1], %2;\n"
          "selp.u32 %0, 1, 0, done; }"
          : "=r"(is_done)
          : "r"(mbarrier_), "r"(phase_)
          : "memory");
    }
    phase_ ^= 1;
    __syncwarp();
    asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
  }

  // Rows 16w to 16w + 15 lie in the first lanes of the quarter that warps w and w + 4 can reach.
  __device__ Strip take(const Sum& sum) const {
    Strip s = filled(0);
    if (!sum.has_terms) return s;
    __syncwarp();
    const unsigned address =
        sum.address + (threadIdx.x / 32 % 4 * 32 << 16) + threadIdx.x / 128 * 2 * kStrip;
    asm volatile(
        "tcgen05.ld.sync.aligned.16x32bx2.x16.b32 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, "
        "%10, %11, %12, %13, %14, %15}, [%16], 16;\n"
        "tcgen05.wait::ld.sync.aligned;"
        : "=f"(s[0]), "=f"(s[1]), "=f"(s[2]), "=f"(s[3]), "=f"(s[4]), "=f"(s[5]), "=f"(s[6]),
          "=f"(s[7]), "=f"(s[8]), "=f"(s[9]), "=f"(s[10]), "=f"(s[11]), "=f"(s[12]), "=f"(s[13]),
          "=f"(s[14]), "=f"(s[15])
        : "r"(address)
        : "memory");
    return s;
  }

 private:
  static constexpr int kColumns = kSlots * kSide;

  __device__ static bool is_issuer() { return threadIdx.x == 0; }

  __device__ static void synchronise() {
    asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
    __syncthreads();
    asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
  }

  // With no swizzle, the leading offset runs along k and the stride along m or n, in either order.
  template <bool kIsTransposed>
  __device__ static std::uint64_t descriptor(Factor<kIsTransposed> factor, int step) {
    constexpr std::uint64_t kLayout =
        std::uint64_t{Factor<kIsTransposed>::kInnerStride} >> 4 << 16 |
        std::uint64_t{Factor<kIsTransposed>::kOuterStride} >> 4 << 32 | std::uint64_t{1} << 46;
    return kLayout | ((factor.address + 2 * step * factor.kInnerStride) & 0x3FFFF) >> 4;
  }

  unsigned mbarrier_;
  unsigned memory_;
  unsigned phase_ = 0;
};

}  // namespace kvet::gated_delta

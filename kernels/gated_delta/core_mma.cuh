// The back end of mma.sync, for core.cuh. Each warp makes 16 rows and 32 columns.
#pragma once

namespace kvet::gated_delta {

class Core {
 public:
  struct Sum {
    float fragments[4][4];  // of 8 columns each
  };

  __device__ Sum sum(int /*slot*/) const { return {}; }
  __device__ void begin() const { __syncthreads(); }
  __device__ void finish() const { __syncthreads(); }

  template <class Left, class Right>
  __device__ void add(Sum& sum, Left left, Right right, Steps steps = {}) const {
    KVET_EACH(i, steps.count) {
      unsigned a[4];
      load_square(left, threadIdx.x / 32 % 4, steps.first + i, a);
      KVET_EACH(half, 2) {
        unsigned b[4];
        load_square(right, threadIdx.x / 128 * 2 + half, steps.first + i, b);
        KVET_EACH(n, 2) multiply(sum.fragments[2 * half + n], a, b[n], b[2 + n]);
      }
    }
  }

  // Each of a quad's four lanes holds four values of each of the four strips in the quad's two
  // rows. In each round, every lane hands one such group to a different strip.
  __device__ Strip take(const Sum& sum) const {
    const int lane = threadIdx.x % 32;
    float groups[4][4];
    KVET_EACH(group, 4) {
      KVET_EACH(i, 4)
      groups[group][i] = sum.fragments[group / 2 * 2 + i / 2][group % 2 * 2 + i % 2];
    }
    permute(groups, lane % 4);
    KVET_EACH(round, 4) {
      KVET_EACH(i, 4)
      groups[round][i] =
          __shfl_sync(kWholeWarp, groups[round][i], lane % 8 * 4 + (lane / 8 ^ round));
    }
    permute(groups, lane / 8);
    return strip_of([&](int t) { return groups[t / 2 % 4][t / 8 * 2 + t % 2]; });
  }

 private:
  // 16 rows or columns, by 16 of k.
  template <bool kIsTransposed>
  __device__ static void load_square(Factor<kIsTransposed> factor, int outer, int inner,
                                     unsigned (&to)[4]) {
    const int lane = threadIdx.x % 32;
    const unsigned address = factor.address + (2 * outer + lane / 8 % 2) * factor.kOuterStride +
                             (2 * inner + lane / 16) * factor.kInnerStride + lane % 8 * 16;
    if constexpr (kIsTransposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                   : "r"(address)
                   : "memory");
    }
  }

  __device__ static void multiply(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }

  // Group g changes places with group g ^ key. An index that varies would put them in memory.
  __device__ static void permute(float (&groups)[4][4], int key) {
    KVET_EACH(bit, 2) {
      const bool swaps = (key >> bit & 1) != 0;
      KVET_EACH(pair, 2) {
        float (&low)[4] = groups[pair << (1 - bit)];
        float (&high)[4] = groups[pair << (1 - bit) | 1 << bit];
        KVET_EACH(i, 4) {
          const float old = low[i];
          low[i] = swaps ? high[i] : old;
          high[i] = swaps ? old : high[i];
        }
      }
    }
  }
};

}  // namespace kvet::gated_delta

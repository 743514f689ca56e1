// Right and wrong kernels for tolerance_quality.py, in float and half. cases.py names them.
#include <cuda_fp16.h>
#include <torch/extension.h>

using torch::Tensor;

// Every style is right. `kNarrow` keeps each intermediate but a running sum in the tensor's type.
enum Style { kPrecise, kIntrinsics, kNarrow, kSerial };
// Each kernel has up to four. cases.py says what they are.
enum Bug { kNone, kFirst, kSecond, kThird, kFourth };
enum Activation { kGelu, kGeluTanh, kSilu, kLeakyRelu, kRelu, kSigmoid, kTanh, kElu };
enum RowOperator { kSoftmax, kLayerNorm, kRmsNorm, kL2Norm };

constexpr int kTile = 16;
constexpr int kLargestHead = 64;

template <class T>
struct Math {
  int style;

  __device__ float keep(float x) const { return style == kNarrow ? float(T(x)) : x; }
  __device__ float exp(float x) const { return keep(style == kIntrinsics ? __expf(x) : expf(x)); }
  __device__ float divide(float x, float y) const {
    return keep(style == kIntrinsics ? __fdividef(x, y) : x / y);
  }
  __device__ float sigmoid(float x) const { return divide(1, keep(1 + exp(-x))); }
  __device__ float tanh(float x) const {
    return style == kIntrinsics ? 2 * sigmoid(2 * x) - 1 : keep(tanhf(x));
  }
};

template <class T>
__device__ float activated(float x, int activation, Math<T> m, int bug) {
  const float half = bug == kFirst ? 1 : 0.5f;
  if (activation == kGelu && bug != kSecond)
    return m.keep(half * x) * m.keep(1 + m.keep(erff(m.keep(x * 0.70710678f))));
  if (activation == kGelu || activation == kGeluTanh) {
    const float cubic = m.keep(x + m.keep(0.044715f * m.keep(m.keep(x * x) * x)));
    return m.keep(half * x) * m.keep(1 + m.tanh(m.keep(0.79788456f * cubic)));
  }
  if (activation == kSilu) return x * m.sigmoid(bug == kFirst ? 2 * x : x);
  if (activation == kLeakyRelu) return x > 0 ? x : x * m.keep(bug == kFirst ? 0.1f : 0.01f);
  if (activation == kRelu) return m.style == kPrecise ? fmaxf(x, 0) : 0.5f * m.keep(x + fabsf(x));
  if (activation == kSigmoid) return m.sigmoid(x);
  if (activation == kTanh) return m.tanh(x);
  return x > 0 ? x : m.style == kPrecise ? expm1f(x) : m.exp(x) - 1;
}

template <class T>
__global__ void activate(const T* x, T* y, int size, int activation, Math<T> m, int bug) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) y[i] = activated(float(x[i]), activation, m, bug);
}

// A block is one warp, or in the serial style one thread.
__device__ float across(float value, bool greatest) {
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    const float other = __shfl_xor_sync(~0U, value, step);
    value = greatest ? fmaxf(value, other) : value + other;
  }
  return value;
}

template <class Term>
__device__ float sum_of(int count, Term term) {
  float sum = 0;
  for (int i = threadIdx.x; i < count; i += blockDim.x) sum += term(i);
  return across(sum, false);
}

template <class T>
__device__ void softmax_row(const T* x, T* y, int width, Math<T> m, int bug) {
  const int padding = bug == kFirst || bug == kSecond ? -width & (bug == kFirst ? 127 : 31) : 0;
  float top = bug == kSecond && padding > 0 ? 0 : -INFINITY;
  for (int i = threadIdx.x; i < width; i += blockDim.x) top = fmaxf(top, x[i]);
  top = across(top, true);
  const auto power = [&](int i) { return m.exp(m.keep((i < width ? float(x[i]) : 0) - top)); };
  const float sum = m.keep(sum_of(width + padding - (bug == kThird), power));
  for (int i = threadIdx.x; i < width; i += blockDim.x) y[i] = m.divide(power(i), sum);
}

template <class T>
__device__ void normalise_row(const T* x, T* y, int width, int op, Math<T> m, int bug) {
  const auto value = [&](int i) { return float(x[i]); };
  const float mean = op == kLayerNorm ? m.keep(sum_of(width, value) / width) : 0;
  const bool is_one_pass = m.style == kIntrinsics;
  const float squares = sum_of(width, [&](int i) {
    const float term = is_one_pass ? value(i) : m.keep(value(i) - mean);
    return term * term;
  });
  const float count = op == kL2Norm ? 1 : width - (bug == kSecond);
  const float epsilon = op == kL2Norm ? 1e-12f : bug == kThird ? 1e-6f : 1e-5f;
  const float square = squares / count - (is_one_pass ? mean * mean : 0) + epsilon;
  const float root = bug == kFirst ? square : m.keep(sqrtf(square));
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    y[i] = is_one_pass ? (value(i) - mean) * rsqrtf(square) : m.keep(value(i) - mean) / root;
}

template <class T>
__global__ void map_rows(const T* x, T* y, int width, int op, Math<T> m, int bug) {
  const int start = blockIdx.x * width;
  if (op == kSoftmax) return softmax_row(x + start, y + start, width, m, bug);
  normalise_row(x + start, y + start, width, op, m, bug);
}

// The serial style has one accumulator, and the others add up tiles.
template <class T>
__global__ void multiply(const T* a, const T* b, T* c, int rows, int depth, int columns, Math<T> m,
                         int bug) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= rows * columns) return;
  const int tile = m.style == kSerial ? depth : kTile;
  float sum = 0;
  for (int start = 0; start < depth; start += tile) {
    float part = 0;
    for (int k = start; k < min(start + tile, depth - (bug == kSecond)); ++k) {
      float left = a[index / columns * depth + k];
      float right = b[k * columns + index % columns];
      if (bug == kFourth) {
        left = __half2float(__float2half(left));
        right = __half2float(__float2half(right));
      }
      part = m.style == kNarrow ? part + m.keep(left * right) : fmaf(left, right, part);
      if (bug == kThird) part = __half2float(__float2half(part));
    }
    sum = bug == kFirst ? part : sum + part;
  }
  c[index] = sum;
}

// A thread for each query. With `online`, it takes the keys once, and rescales as it goes.
template <class T>
__global__ void attend(const T* q, const T* k, const T* v, T* o, int keys, int head, bool online,
                       Math<T> m, int bug) {
  const float scale = bug == kFirst ? 1 : rsqrtf(head);
  const auto score = [&](int key) {
    float dot = 0;
    for (int d = 0; d < head; ++d)
      dot += float(q[threadIdx.x * head + d]) * float(k[key * head + d]);
    return m.keep(m.keep(dot) * scale);
  };
  float top = -INFINITY;
  for (int key = 0; key < keys && !online; ++key) top = fmaxf(top, score(key));
  float total = 0;
  float sums[kLargestHead] = {};
  for (int key = 0; key < keys; ++key) {
    const float own = score(key);
    const float rescale = own > top ? expf(top - own) : 1;
    top = fmaxf(top, own);
    const float weight = m.exp(m.keep(own - top));
    total = total * rescale + weight;
    for (int d = 0; d < head; ++d)
      sums[d] = sums[d] * (bug == kSecond ? 1 : rescale) + weight * float(v[key * head + d]);
  }
  for (int d = 0; d < head; ++d) o[threadIdx.x * head + d] = m.divide(sums[d], total);
}

template <class Launch>
Tensor in_type_of(Tensor output, Launch launch) {
  if (output.scalar_type() == torch::kHalf) {
    launch(static_cast<__half*>(output.data_ptr()));
  } else {
    launch(output.data_ptr<float>());
  }
  return output;
}

template <class T>
const T* like(T*, const Tensor& tensor) {
  return static_cast<const T*>(tensor.data_ptr());
}

Tensor activation(Tensor x, int which, int style, int bug) {
  return in_type_of(torch::empty_like(x), [&](auto* y) {
    activate<<<(x.numel() + 127) / 128, 128>>>(like(y, x), y, x.numel(), which, {style}, bug);
  });
}

Tensor rows(Tensor x, int which, int style, int bug) {
  return in_type_of(torch::empty_like(x), [&](auto* y) {
    map_rows<<<x.size(0), style == kSerial ? 1 : 32>>>(like(y, x), y, x.size(1), which, {style},
                                                       bug);
  });
}

Tensor product(Tensor a, Tensor b, int, int style, int bug) {
  return in_type_of(torch::empty({a.size(0), b.size(1)}, a.options()), [&](auto* c) {
    multiply<<<(a.size(0) * b.size(1) + 127) / 128, 128>>>(like(c, a), like(c, b), c, a.size(0),
                                                           a.size(1), b.size(1), {style}, bug);
  });
}

Tensor attention(Tensor q, Tensor k, Tensor v, int online, int style, int bug) {
  return in_type_of(torch::empty_like(q), [&](auto* o) {
    attend<<<1, q.size(0)>>>(like(o, q), like(o, k), like(o, v), o, k.size(0), q.size(1), online,
                             {style}, bug);
  });
}

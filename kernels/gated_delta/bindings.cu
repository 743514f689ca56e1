// The two passes as a PyTorch extension: checks, outputs and workspace. kvet.gated_delta builds it.
#include <torch/extension.h>
// After the header that kvet has precompiled.
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <limits>
#include <optional>
#include <vector>

#include "passes.cuh"

namespace kvet::gated_delta {
namespace {

using Optional = std::optional<at::Tensor>;
using Optionals = std::vector<Optional>;

enum Input : std::uint8_t { kQ, kK, kV, kG, kB, kW, kState, kInputs };
constexpr const char* kNames[] = {"q", "k", "v", "g", "b", "w", "initial_state"};

bool is_half(const at::Tensor& tensor) {
  return tensor.scalar_type() == at::kBFloat16 || tensor.scalar_type() == at::kHalf;
}

void check_sequences(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v) {
  TORCH_CHECK_VALUE(
      q.dim() == 4 && v.dim() == 4 && k.sizes() == q.sizes() &&
          v.sizes().slice(0, 3) == q.sizes().slice(0, 3),
      "q and k must be [batch, length, heads, dk] and v [batch, length, heads, dv], but they are ",
      q.sizes(), ", ", k.sizes(), " and ", v.sizes());
  const auto is_head_size = [](std::int64_t size) { return size == kSide || size == 2 * kSide; };
  TORCH_CHECK_VALUE(is_head_size(q.size(3)) && is_head_size(v.size(3)),
                    "head sizes of 64 and 128 are supported, but dk is ", q.size(3), " and dv is ",
                    v.size(3));
  TORCH_CHECK_TYPE(k.dtype() == q.dtype() && v.dtype() == q.dtype(), "q, k and v differ in dtype");
  constexpr std::int64_t kMostHeads = 1 << 16;
  constexpr std::int64_t kMost = std::numeric_limits<int>::max() - kSide;
  TORCH_CHECK_VALUE(
      q.size(1) <= kMost && q.size(2) <= kMostHeads &&
          q.size(0) * q.size(2) <= kMost / (q.size(1) / kSide + 1),
      "up to 2^16 heads, 2^31 tokens in a sequence and 2^31 chunks in all are supported, but q is ",
      q.sizes());
}

// Gives them contiguous, with the state in fp32.
Optionals checked(Optionals inputs) {
  TORCH_CHECK_VALUE(inputs.size() == kInputs && inputs[kQ] && inputs[kK] && inputs[kV],
                    "q, k and v must be tensors");
  const at::Tensor q = *inputs[kQ], v = *inputs[kV];
  check_sequences(q, *inputs[kK], v);
  for (int i = 0; i < kInputs; ++i) {
    if (!inputs[i]) continue;
    const at::Tensor input = *inputs[i];
    TORCH_CHECK_VALUE(input.is_cuda() && input.device() == q.device(),
                      "all tensors must be on one CUDA device, but ", kNames[i], " is on ",
                      input.device());
    TORCH_CHECK_TYPE(is_half(input) || input.scalar_type() == at::kFloat, kNames[i],
                     " must be bfloat16, float16 or float32, but it is ", input.scalar_type());
    if (i == kState) {
      const std::vector<std::int64_t> sizes = {q.size(0), q.size(2), q.size(3), v.size(3)};
      TORCH_CHECK_VALUE(input.sizes() == sizes,
                        "initial_state must be [batch, heads, dk, dv], which is ",
                        at::IntArrayRef(sizes), ", but it is ", input.sizes());
    } else if (i >= kG) {
      const at::IntArrayRef wide = (i == kW ? v : q).sizes();
      TORCH_CHECK_VALUE(input.sizes() == wide || input.sizes() == wide.slice(0, 3), kNames[i],
                        " must be ", wide.slice(0, 3), " or ", wide, ", but it is ", input.sizes());
    }
    inputs[i] = (i == kState ? input.to(at::kFloat) : input).contiguous();
  }
  return inputs;
}

Tensor view_of(const Optional& tensor) {
  if (!tensor) return {};
  const at::ScalarType type = tensor->scalar_type();
  return {tensor->data_ptr(),
          type == at::kBFloat16 ? Type::kBf16
          : type == at::kHalf   ? Type::kFp16
                                : Type::kFp32,
          tensor->dim() == 4 ? int(tensor->size(3)) : 1};
}

float* floats_of(const Optional& state) { return state ? state->data_ptr<float>() : nullptr; }

Operands operands_of(const Optionals& all) {
  return {view_of(all[kQ]), view_of(all[kK]), view_of(all[kV]),      view_of(all[kG]),
          view_of(all[kB]), view_of(all[kW]), floats_of(all[kState])};
}

// A call, with the tensors that it points into.
struct Session {
  Session(const Optionals& given, double scale, bool normalises)
      : inputs(checked(given)), guard(inputs[kQ]->device()) {
    const at::IntArrayRef sizes = inputs[kQ]->sizes();
    call = {
        int(sizes[0]), int(sizes[1]), int(sizes[2]),      int(sizes[3]), int(inputs[kV]->size(3)),
        float(scale),  normalises,    operands_of(inputs)};
    call.key_slices = reserve<KeySlice>(chunks() * call.key_slice_count());
  }

  std::int64_t heads() const { return std::int64_t{call.batch} * call.heads; }
  std::int64_t chunks() const { return heads() * call.chunks(); }

  template <class T>
  T* reserve(std::int64_t count) {
    const auto options = inputs[kQ]->options().dtype(at::kByte);
    return static_cast<T*>(
        workspace.emplace_back(at::empty(count * sizeof(T), options)).data_ptr());
  }

  void run(cudaError_t (*pass)(const Call&, cudaStream_t)) const {
    if (heads() == 0) return;
    const cudaError_t status = pass(call, c10::cuda::getCurrentCUDAStream());
    TORCH_CHECK(status == cudaSuccess,
                "the gated delta kernels did not start: ", cudaGetErrorString(status));
  }

  const Optionals inputs;
  const c10::cuda::CUDAGuard guard;
  std::vector<at::Tensor> workspace;
  Call call;
};

// Gives o, the final state if it is wanted, and two tensors that backward() needs.
Optionals forward(const Optionals& inputs, double scale, bool normalises, bool gives_state) {
  Session session(inputs, scale, normalises);
  Call& call = session.call;
  const at::Tensor& v = *session.inputs[kV];
  const at::Tensor o = at::empty(v.sizes(), v.options());
  Optional state;
  if (gives_state)
    state =
        at::empty({call.batch, call.heads, call.keys, call.values}, v.options().dtype(at::kFloat));
  call.out = {view_of(o), floats_of(state)};
  call.surveys = session.reserve<Survey>(session.heads());
  const at::Tensor surveys = session.workspace.back();
  call.pairs = session.reserve<ChunkPairs>(session.chunks());
  session.run(run_forward);
  return {o, state, surveys, session.workspace.back()};
}

// Gives a gradient for each input that there is.
Optionals backward(const Optionals& inputs, double scale, bool normalises,
                   const at::Tensor& surveys, const at::Tensor& pairs, const Optional& of_o,
                   const Optional& of_state) {
  Session session(inputs, scale, normalises);
  Call& call = session.call;
  const at::Tensor& v = *session.inputs[kV];
  const auto is_like = [&](const Optional& tensor, at::IntArrayRef sizes) {
    return !tensor || (tensor->sizes() == sizes && tensor->device() == v.device());
  };
  TORCH_CHECK_VALUE(
      is_like(of_o, v.sizes()) &&
          is_like(of_state, {call.batch, call.heads, call.keys, call.values}) &&
          is_like(surveys, session.heads() * sizeof(Survey)) &&
          is_like(pairs, session.chunks() * sizeof(ChunkPairs)),
      "the gradients or the saved tensors are not those of a forward pass on these inputs");
  const Optional upstream = of_o ? Optional(of_o->to(v.dtype()).contiguous()) : std::nullopt;
  const Optional upstream_state =
      of_state ? Optional(of_state->to(at::kFloat).contiguous()) : std::nullopt;
  Optionals gradients;
  for (const Optional& input : session.inputs)
    gradients.push_back(input ? Optional(at::empty(input->sizes(), input->options()))
                              : std::nullopt);
  call.gradients = operands_of(gradients);
  call.upstream = {view_of(upstream), floats_of(upstream_state)};
  call.surveys = static_cast<Survey*>(surveys.data_ptr());
  call.pairs = static_cast<ChunkPairs*>(pairs.data_ptr());
  call.gradient_surveys = session.reserve<Survey>(session.heads());
  call.value_slices = session.reserve<ValueSlice>(session.chunks() * call.value_slice_count());
  call.state_slices = session.reserve<StateSlice>(session.chunks() * call.key_slice_count() *
                                                  call.value_slice_count());
  call.stepwise_states =
      session.reserve<float>(call.stepwise_blocks() * kStepwiseStates * call.keys * call.values);
  session.run(run_backward);
  return gradients;
}

}  // namespace
}  // namespace kvet::gated_delta

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("forward", kvet::gated_delta::forward);
  module.def("backward", kvet::gated_delta::backward);
}

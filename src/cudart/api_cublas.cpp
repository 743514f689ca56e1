// The part of cuBLAS that solutions call around their own kernels.

#include <algorithm>
#include <map>

#include "cudart/blas.h"
#include "cudart/entry_point.h"

namespace kvet::cudart {

enum class BlasStatus : int {
  kSuccess = 0,
  kNotInitialized = 1,
  kInvalidValue = 7,
  kExecutionFailed = 13
};
enum class Handle : std::uintptr_t {};

namespace {

struct StatusWords {
  int code;
  const char* name;
  const char* text;
};

constexpr StatusWords kStatuses[] = {
    {0, "CUBLAS_STATUS_SUCCESS", "success"},
    {1, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
    {3, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
    {7, "CUBLAS_STATUS_INVALID_VALUE",
     "an unsupported value or parameter was passed to the function"},
    {8, "CUBLAS_STATUS_ARCH_MISMATCH",
     "the function requires an architectural feature absent from the device"},
    {11, "CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed"},
    {13, "CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU"},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
    {15, "CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"},
};

StatusWords words_of(BlasStatus status) {
  const auto* found = std::ranges::find(kStatuses, static_cast<int>(status), &StatusWords::code);
  return found == std::end(kStatuses)
             ? StatusWords{-1, "unrecognized status", "unrecognized status"}
             : *found;
}

// Guarded by the runtime's lock, and like it never destroyed.
std::map<Handle, BlasHandle>& handles() {
  static auto* const live = new std::map<Handle, BlasHandle>;
  return *live;
}

BlasHandle& state_of(Handle handle) {
  const auto found = handles().find(handle);
  if (found == handles().end()) {
    refuse(Error::kInvalidResourceHandle, "the handle was never created or is already destroyed");
  }
  return found->second;
}

BlasStatus record_refusal(Runtime& runtime, const char* name, Refusal& refusal) {
  const BlasStatus status = refusal.code == Error::kInvalidResourceHandle
                                ? BlasStatus::kNotInitialized
                                : BlasStatus::kInvalidValue;
  refusal.finding.kind = "invalid-call";
  refusal.finding.message =
      fmt::format("{} failed with {}: {}", name, words_of(status).name, refusal.finding.message);
  runtime.journal.add(std::move(refusal.finding));
  return status;
}

// A refusal by cuBLAS leaves cudaGetLastError alone.
template <typename Body>
BlasStatus enter_blas(const char* name, Body&& body) {
  BlasStatus status = BlasStatus::kSuccess;
  const Error error = enter(name, Call::kUse, [&](Runtime& runtime) {
    try {
      body(runtime);
    } catch (Refusal& refusal) {
      status = record_refusal(runtime, name, refusal);
    }
  });
  return error == Error::kSuccess ? status : BlasStatus::kExecutionFailed;
}

template <typename Body>
BlasStatus routine(const char* name, Handle handle, Body&& body) {
  return enter_blas(name, [&](Runtime& runtime) { body({runtime, state_of(handle), name}); });
}

}  // namespace

KVET_EXPORT const char* cublasGetStatusName(BlasStatus status) { return words_of(status).name; }
KVET_EXPORT const char* cublasGetStatusString(BlasStatus status) { return words_of(status).text; }

KVET_EXPORT BlasStatus cublasCreate_v2(Handle* handle) {
  return enter_blas("cublasCreate", [&](Runtime&) {
    static std::uintptr_t serial = 0;
    required(handle, "handle") = Handle{++serial};
    handles()[*handle] = {};
  });
}

KVET_EXPORT BlasStatus cublasDestroy_v2(Handle handle) {
  return enter_blas("cublasDestroy", [&](Runtime&) {
    state_of(handle);
    handles().erase(handle);
  });
}

KVET_EXPORT BlasStatus cublasSetStream_v2(Handle handle, Stream stream) {
  return enter_blas("cublasSetStream", [&](Runtime&) { state_of(handle).stream = stream; });
}

KVET_EXPORT BlasStatus cublasGetStream_v2(Handle handle, Stream* stream) {
  return enter_blas("cublasGetStream",
                    [&](Runtime&) { required(stream, "streamId") = state_of(handle).stream; });
}

// The mode only permits less precision, which these routines never use.
KVET_EXPORT BlasStatus cublasSetMathMode(Handle handle, int mode) {
  return enter_blas(__func__, [&](Runtime&) { state_of(handle).math_mode = mode; });
}

KVET_EXPORT BlasStatus cublasGetMathMode(Handle handle, int* mode) {
  return enter_blas(__func__,
                    [&](Runtime&) { required(mode, "mode") = state_of(handle).math_mode; });
}

KVET_EXPORT BlasStatus cublasSetPointerMode_v2(Handle handle, int mode) {
  return enter_blas("cublasSetPointerMode", [&](Runtime&) {
    if (mode != 0 && mode != 1) refuse(Error::kInvalidValue, "the mode is {}", mode);
    state_of(handle).scalars_on_device = mode == 1;
  });
}

KVET_EXPORT BlasStatus cublasGetPointerMode_v2(Handle handle, int* mode) {
  return enter_blas("cublasGetPointerMode", [&](Runtime&) {
    required(mode, "mode") = state_of(handle).scalars_on_device ? 1 : 0;
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define KVET_BLAS_ROUTINES(P, T)                                                                  \
  KVET_EXPORT BlasStatus cublas##P##gemm_v2(Handle handle, int transa, int transb, int m, int n,  \
                                            int k, const T* alpha, const T* a, int lda,           \
                                            const T* b, int ldb, const T* beta, T* c, int ldc) {  \
    return routine("cublas" #P "gemm", handle, [&](const BlasCall& call) {                        \
      Blas<T>::gemm(call, transa, transb, m, n, k, alpha, {a, lda}, {b, ldb}, beta, {c, ldc}, 1); \
    });                                                                                           \
  }                                                                                               \
  KVET_EXPORT BlasStatus cublas##P##gemmStridedBatched(                                           \
      Handle handle, int transa, int transb, int m, int n, int k, const T* alpha, const T* a,     \
      int lda, long long a_stride, const T* b, int ldb, long long b_stride, const T* beta, T* c,  \
      int ldc, long long c_stride, int batches) {                                                 \
    return routine(__func__, handle, [&](const BlasCall& call) {                                  \
      Blas<T>::gemm(call, transa, transb, m, n, k, alpha, {a, lda, a_stride}, {b, ldb, b_stride}, \
                    beta, {c, ldc, c_stride}, batches);                                           \
    });                                                                                           \
  }                                                                                               \
  KVET_EXPORT BlasStatus cublas##P##symm_v2(Handle handle, int side, int uplo, int m, int n,      \
                                            const T* alpha, const T* a, int lda, const T* b,      \
                                            int ldb, const T* beta, T* c, int ldc) {              \
    return routine("cublas" #P "symm", handle, [&](const BlasCall& call) {                        \
      Blas<T>::symm(call, side, uplo, m, n, alpha, {a, lda}, {b, ldb}, beta, {c, ldc});           \
    });                                                                                           \
  }                                                                                               \
  KVET_EXPORT BlasStatus cublas##P##gemv_v2(Handle handle, int trans, int m, int n,               \
                                            const T* alpha, const T* a, int lda, const T* x,      \
                                            int incx, const T* beta, T* y, int incy) {            \
    return routine("cublas" #P "gemv", handle, [&](const BlasCall& call) {                        \
      Blas<T>::gemv(call, trans, m, n, alpha, {a, lda}, {x, incx}, beta, {y, incy});              \
    });                                                                                           \
  }                                                                                               \
  KVET_EXPORT BlasStatus cublas##P##ger_v2(Handle handle, int m, int n, const T* alpha,           \
                                           const T* x, int incx, const T* y, int incy, T* a,      \
                                           int lda) {                                             \
    return routine("cublas" #P "ger", handle, [&](const BlasCall& call) {                         \
      Blas<T>::ger(call, m, n, alpha, {x, incx}, {y, incy}, {a, lda});                            \
    });                                                                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

KVET_BLAS_ROUTINES(S, float)
KVET_BLAS_ROUTINES(D, double)

}  // namespace kvet::cudart

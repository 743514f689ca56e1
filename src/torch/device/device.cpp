// Makes "cuda" a working PyTorch device over libkvet_runtime.so: an allocator, a device guard, and
// a kernel for every operator, which on a CUDA build hides the one that would call the driver.

#include <iterator>
#include <memory>
#include <vector>

#include "torch/device/guard.h"
#include "torch/device/storage_kernels.h"
#include "torch/device/substitutes.h"

namespace kvet::pytorch {
namespace {

class BoxedKernel final : public c10::OperatorKernel {
 public:
  explicit BoxedKernel(Kernel kernel) : kernel_(kernel) {}

  void operator()(const Operator& op, c10::DispatchKeySet /*keys*/, Stack* stack) const {
    struct Scope {
      std::string_view previous = outermost_operator;
      ~Scope() { outermost_operator = previous; }
    } const scope;
    if (outermost_operator.empty()) outermost_operator = base_name(op);
    const HostAccess access;

    const auto arguments = std::ssize(op.schema().arguments());
    if (std::ssize(*stack) == arguments) return kernel_(op, *stack);
    // TorchScript keeps other values below the arguments.
    Stack own(stack->end() - arguments, stack->end());
    stack->erase(stack->end() - arguments, stack->end());
    kernel_(op, own);
    std::ranges::move(own, std::back_inserter(*stack));
  }

 private:
  Kernel kernel_;
};

void ordinary(const Operator& op, Stack& stack) { run_operator(op, stack, call_cpu); }

void product(const Operator& op, Stack& stack) { run_operator(op, stack, call_cpu_product); }

// The host waits for such a result.
void synchronizing(const Operator& op, Stack& stack) {
  wait_for_current_stream();  // before a failed kernel's values can mislead the operator
  ordinary(op, stack);
  wait_for_current_stream();
}

void lacking(const Operator& op, Stack& /*stack*/) {
  unsupported("the PyTorch operator " + c10::toString(op.operator_name()) + " on the device");
}

void lacking_layout(const Operator& /*op*/, Stack& /*stack*/) {
  unsupported("sparse, quantized or nested tensors on the device");
}

// Where there is no kernel at all, PyTorch's own operators may be missing from this build alone.
void fallback(const Operator& op, Stack& stack) {
  if (op.operator_name().name.starts_with("aten::") && !op.hasKernelForDispatchKey(Key::CPU)) {
    lacking(op, stack);
  }
  TORCH_CHECK_NOT_IMPLEMENTED(false, "Could not run '", op.operator_name(),
                              "' with arguments from the 'CUDA' backend.");
}

bool is_view(const Operator& op) {
  const std::vector<c10::Argument>& results = op.schema().returns();
  return !results.empty() && results[0].alias_info() != nullptr && !is_written(results[0]);
}

bool is_product(const Operator& op) {
  std::string_view name = base_name(op);
  if (name.ends_with('_')) name.remove_suffix(1);
  return is_one_of(name, {"mm", "bmm", "addmm", "baddbmm", "addbmm", "addmv", "_addmm_activation",
                          "convolution_backward"});
}

// Composite operators that make a tensor. They get a kernel only so that labels name them.
bool is_factory(const Operator& op) {
  return op.hasKernelForDispatchKey(Key::CompositeExplicitAutograd) &&
         (base_name(op) == "clone" || op.schema().argumentIndexWithName("pin_memory"));
}

// Null leaves the operator as it is.
Kernel choose_kernel(const Operator& op, bool cuda_build) {
  const bool on_cpu = op.hasKernelForDispatchKey(Key::CPU);
  const bool on_cuda = op.hasKernelForDispatchKey(Key::CUDA);
  if (!op.operator_name().name.starts_with("aten::")) return on_cuda ? lacking : nullptr;

  const std::string name = full_name(op);
  if (const Kernel kernel = find_kernel(storage::kKernels, name)) return kernel;
  if (const Kernel kernel = find_kernel(substitutes::kKernels, name)) return kernel;
  if (name == "convolution_backward") return product;
  if (!on_cuda && (cuda_build || !on_cpu)) return is_factory(op) ? call_composite : nullptr;
  if (!on_cuda && op.hasKernelForDispatchKey(Key::CompositeImplicitAutograd)) return nullptr;
  if (!on_cpu) return op.hasComputedKernelForDispatchKey(Key::CPU) ? call_composite : lacking;

  if (is_view(op)) return storage::metadata_only;
  if (is_product(op)) return product;
  const bool waits =
      op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
  return waits ? synchronizing : ordinary;
}

class Registrar final : c10::WarningHandler {
 public:
  void register_all() {
    // PyTorch warns when a kernel is overridden.
    const c10::WarningUtils::WarningHandlerGuard quiet(this);
    const bool cuda_build =
        dispatcher_.findSchemaOrThrow("aten::mm", "").hasKernelForDispatchKey(Key::CUDA);
    for (const c10::OperatorName& name : dispatcher_.getAllOpNames()) {
      if (const auto op = dispatcher_.findSchema(name)) register_operator(*op, cuda_build);
    }
    add_fallback(Key::CUDA, fallback);
    for (const Key key : kOtherLayouts) add_fallback(key, lacking_layout);
  }

 private:
  static constexpr Key kOtherLayouts[] = {Key::SparseCUDA, Key::SparseCsrCUDA, Key::QuantizedCUDA,
                                          Key::NestedTensorCUDA};

  static c10::KernelFunction boxed(Kernel kernel) {
    return c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<BoxedKernel>(kernel));
  }

  void process(const c10::Warning& /*warning*/) override {}

  void register_operator(const Operator& op, bool cuda_build) {
    if (const Kernel kernel = find_kernel(substitutes::kDifferentiable, full_name(op))) {
      add(op, Key::AutogradCUDA, kernel);
      add(op, Key::CUDA, kernel);
    } else if (const Kernel chosen = choose_kernel(op, cuda_build)) {
      add(op, Key::CUDA, chosen);
    }
    for (const Key key : kOtherLayouts) {
      if (op.hasKernelForDispatchKey(key)) add(op, key, lacking_layout);
    }
  }

  void add(const Operator& op, Key key, Kernel kernel) {
    handles_.push_back(dispatcher_.registerImpl(op.operator_name(), key, boxed(kernel),
                                                std::nullopt, nullptr, "kvet"));
  }

  void add_fallback(Key key, Kernel kernel) {
    if (dispatcher_.hasBackendFallbackForDispatchKey(key)) return;
    handles_.push_back(dispatcher_.registerFallback(key, boxed(kernel), "kvet"));
  }

  c10::Dispatcher& dispatcher_ = c10::Dispatcher::singleton();
  std::vector<c10::RegistrationHandleRAII> handles_;
};

}  // namespace
}  // namespace kvet::pytorch

// What this makes lasts as long as the process.
extern "C" __attribute__((visibility("default"))) void kvetTorchInstallDevice() {
  using namespace kvet::pytorch;
  static auto* guard = new Guard;
  static auto* registrar = new Registrar;
  c10::SetAllocator(c10::kCUDA, &Allocator::instance(), /*priority=*/UINT8_MAX);
  const c10::impl::DeviceGuardImplRegistrar registered(c10::kCUDA, guard);
  registrar->register_all();
}

extern "C" __attribute__((visibility("default"))) void kvetTorchSetDry(bool dry) {
  kvet::pytorch::dry_mode = dry;
}

#pragma once

#include <utility>

#include <ATen/CPUGeneratorImpl.h>

#include "torch/hooks/runtime.h"

namespace kvet::pytorch {

// A "cuda" generator with a state of its own that draws the CPU's sequence, so that a reference on
// the CPU sees the same random numbers after the same seed.
class DeviceGenerator final : public c10::GeneratorImpl {
 public:
  explicit DeviceGenerator(at::Generator host = at::detail::createCPUGenerator())
      : GeneratorImpl(kDevice, c10::DispatchKeySet(c10::DispatchKey::CUDA)),
        host_(std::move(host)) {}

  const at::Generator& host() const { return host_; }

  void set_current_seed(uint64_t seed) override { host_.set_current_seed(seed); }
  uint64_t current_seed() const override { return host_.current_seed(); }
  uint64_t seed() override { return host_.seed(); }
  void set_offset(uint64_t /*offset*/) override { unsupported("a generator's Philox offset"); }
  uint64_t get_offset() const override { unsupported("a generator's Philox offset"); }
  void set_state(const c10::TensorImpl& state) override {
    host_.unsafeGetGeneratorImpl()->set_state(state);
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    return host_.unsafeGetGeneratorImpl()->get_state();
  }

 private:
  DeviceGenerator* clone_impl() const override { return new DeviceGenerator(host_.clone()); }

  at::Generator host_;
};

}  // namespace kvet::pytorch

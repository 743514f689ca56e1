#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {

struct CUDAGuard : DeviceGuard {
  explicit CUDAGuard(DeviceIndex index) : DeviceGuard(Device(kCUDA, index)) {}
  explicit CUDAGuard(Device device) : DeviceGuard(checked(device)) {}

  void set_device(Device device) { reset_device(checked(device)); }

  static Device checked(Device device) {
    TORCH_CHECK(device.is_cuda(), "a CUDA guard was given the device ", device);
    return device;
  }
};

struct OptionalCUDAGuard : OptionalDeviceGuard {
  explicit OptionalCUDAGuard() = default;
  explicit OptionalCUDAGuard(std::optional<Device> device) {
    if (device) set_device(*device);
  }
  explicit OptionalCUDAGuard(std::optional<DeviceIndex> index) {
    if (index) set_index(*index);
  }

  void set_device(Device device) { reset_device(CUDAGuard::checked(device)); }
  void set_index(DeviceIndex index) { reset_device(Device(kCUDA, index)); }
  void reset() {
    if (const auto original = original_device()) reset_device(*original);
  }
};

struct CUDAStreamGuard : StreamGuard {
  explicit CUDAStreamGuard(Stream stream) : StreamGuard(stream) {}

  CUDAStream original_stream() const { return CUDAStream(StreamGuard::original_stream()); }
  CUDAStream current_stream() const { return CUDAStream(StreamGuard::current_stream()); }
};

struct OptionalCUDAStreamGuard : OptionalStreamGuard {
  using OptionalStreamGuard::OptionalStreamGuard;
};

}  // namespace c10::cuda

#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/Stream.h>
#include <c10/cuda/CUDAFunctions.h>

namespace c10::cuda {

// The id of a stream of the virtual device is its cudaStream_t.
class CUDAStream {
 public:
  enum Unchecked { UNCHECKED };

  explicit CUDAStream(Stream stream) : stream_(stream) {
    TORCH_CHECK(stream.device_type() == kCUDA, "not a CUDA stream: ", stream);
  }
  explicit CUDAStream(Unchecked, Stream stream) : stream_(stream) {}

  bool operator==(const CUDAStream& other) const noexcept { return stream_ == other.stream_; }
  bool operator!=(const CUDAStream& other) const noexcept { return stream_ != other.stream_; }
  operator cudaStream_t() const { return stream(); }
  operator Stream() const { return stream_; }

  cudaStream_t stream() const { return reinterpret_cast<cudaStream_t>(id()); }
  Stream unwrap() const { return stream_; }
  StreamId id() const { return stream_.id(); }
  Device device() const { return stream_.device(); }
  DeviceType device_type() const { return kCUDA; }
  DeviceIndex device_index() const { return stream_.device_index(); }
  bool query() const { return cudaStreamQuery(stream()) == cudaSuccess; }
  void synchronize() const { stream_synchronize(stream()); }

 private:
  Stream stream_;
};

inline CUDAStream getStreamFromExternal(cudaStream_t stream, DeviceIndex index) {
  const Device device(kCUDA, index < 0 ? current_device() : index);
  return CUDAStream(Stream(Stream::UNSAFE, device, reinterpret_cast<StreamId>(stream)));
}

inline CUDAStream getDefaultCUDAStream(DeviceIndex index = -1) {
  return getStreamFromExternal(nullptr, index);
}

inline CUDAStream getCurrentCUDAStream(DeviceIndex index = -1) {
  const Device device = getDefaultCUDAStream(index).device();
  return CUDAStream(c10::impl::getDeviceGuardImpl(kCUDA)->getStream(device));
}

inline void setCurrentCUDAStream(CUDAStream stream) {
  c10::impl::getDeviceGuardImpl(kCUDA)->exchangeStream(stream.unwrap());
}

inline CUDAStream getStreamFromPool(bool high_priority = false, DeviceIndex index = -1) {
  const Device device = getDefaultCUDAStream(index).device();
  return CUDAStream(
      c10::impl::getDeviceGuardImpl(kCUDA)->getStreamFromGlobalPool(device, high_priority));
}

inline CUDAStream getStreamFromPool(int priority, DeviceIndex index = -1) {
  return getStreamFromPool(priority < 0, index);
}

inline std::ostream& operator<<(std::ostream& out, const CUDAStream& stream) {
  return out << stream.unwrap();
}

}  // namespace c10::cuda

#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace kvet::numeric {

// A tensor's elements in row-major order, widened exactly to a type that the host computes with.
// They never change, so copies share them.
class Elements {
 public:
  enum class Storage { float32, float64, int64 };

  Elements() = default;
  Elements(Storage storage, std::string bytes);
  // The bytes must outlive every copy.
  static Elements borrowing(Storage storage, std::string_view bytes);

  Storage storage() const { return storage_; }
  std::size_t size() const { return bytes_.size() / (storage_ == Storage::float32 ? 4 : 8); }
  bool is_integer() const { return storage_ == Storage::int64; }
  std::string_view bytes() const { return bytes_; }

  double operator[](std::size_t index) const {
    if (storage_ == Storage::float32) return data<float>()[index];
    if (storage_ == Storage::float64) return data<double>()[index];
    return static_cast<double>(data<std::int64_t>()[index]);
  }

  // Calls `visitor` with a pointer to the first element.
  template <class Visitor>
  auto visit(Visitor visitor) const {
    if (storage_ == Storage::float32) return visitor(data<float>());
    return storage_ == Storage::float64 ? visitor(data<double>()) : visitor(data<std::int64_t>());
  }

  bool has_same_bits(const Elements& other, std::size_t index) const;
  bool all_finite() const;
  double root_mean_square() const;  // counting what is not finite as zero
  bool operator==(const Elements& other) const {
    return storage_ == other.storage_ && bytes_ == other.bytes_;
  }

 private:
  template <class T>
  const T* data() const {
    return reinterpret_cast<const T*>(bytes_.data());
  }

  Storage storage_ = Storage::float32;
  std::string_view bytes_;
  std::shared_ptr<const std::string> owner_;
};

}  // namespace kvet::numeric

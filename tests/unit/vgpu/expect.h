#pragma once

#include <numeric>

#include "vgpu/harness.h"
#include "vgpu/op.h"

namespace kvet::vgpu {

using U32 = std::uint32_t;
using U64 = std::uint64_t;

// 0, 1, 2 and so on.
template <class T>
std::vector<T> counting(std::size_t count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{});
  return values;
}

template <class T, class Expected>
testing::AssertionResult each_is(std::span<T> values, Expected expected) {
  for (U32 i = 0; i < values.size(); ++i) {
    const auto wanted = static_cast<T>(expected(i));
    if (values[i] == wanted) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << +values[i] << ", not " << +wanted;
  }
  return testing::AssertionSuccess();
}

// Whether the launch was ended by a finding of this kind, whose message holds `words`.
inline testing::AssertionResult ends_with(const LaunchResult& result, FindingKind kind,
                                          std::string_view words = "") {
  const Finding* finding = result.fatal();
  if (finding == nullptr) return testing::AssertionFailure() << "nothing fatal was found";
  if (finding->kind == kind && finding->message.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << name_of(finding->kind) << ": " << finding->message;
}

template <class Change>
void reconfigure(Device& device, Change change) {
  Settings settings = device.settings();
  change(settings);
  device.configure(settings);
}

}  // namespace kvet::vgpu

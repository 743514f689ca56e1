#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "numeric/elements.h"

namespace kvet::tolerance {

// The values by which argmax, top-k or a sort chose its indices.
struct Scores {
  numeric::Elements elements;
  std::array<std::size_t, 3> shape{};  // before, along and after the axis of choice
};

// One leaf of what a model returned.
struct Output {
  std::string name;   // "output", "output[1]"
  std::string dtype;  // or the Python type of what is no tensor, such as NoneType
  std::vector<std::int64_t> shape;
  numeric::Elements elements;
  std::uint64_t address = 0;  // of its device allocation
  std::string device;         // empty for what is no tensor
  std::string subclass;       // of torch.Tensor
  bool aliases_input = false;
  std::optional<Scores> scores;  // in a rerun of the reference
};
using Outputs = std::vector<Output>;

// `leaves` is as python/kvet/workers/tensors.py encodes them.
using BlobSource = std::function<numeric::Elements(numeric::Elements::Storage, std::size_t blob)>;
Outputs decode_outputs(const nlohmann::json& leaves, const BlobSource& blob);

bool all_finite(const Outputs& outputs);
bool have_same_bits(const Outputs& left, const Outputs& right);
bool have_same_shapes(const Outputs& left, const Outputs& right);

// "output[1, 2]".
std::string element_name(const Output& output, std::size_t index);

}  // namespace kvet::tolerance

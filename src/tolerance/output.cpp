#include "tolerance/output.h"

#include <fmt/ranges.h>

#include <algorithm>

#include <nlohmann/json.hpp>

namespace kvet::tolerance {
namespace {

numeric::Elements elements_of(const nlohmann::json& tensor, const BlobSource& blob) {
  using Storage = numeric::Elements::Storage;
  const std::string name = tensor.at("storage");
  const Storage storage = name == "float32"    ? Storage::float32
                          : name == "float64"  ? Storage::float64
                          : name == "float16"  ? Storage::float16
                          : name == "bfloat16" ? Storage::bfloat16
                                               : Storage::int64;
  return blob(storage, tensor.at("blob"));
}

}  // namespace

Outputs decode_outputs(const nlohmann::json& leaves, const BlobSource& blob) {
  Outputs outputs;
  for (const nlohmann::json& leaf : leaves) {
    Output output{.name = leaf.at("name"),
                  .dtype = leaf.value("dtype", ""),
                  .shape = leaf.value("shape", std::vector<std::int64_t>{}),
                  .address = leaf.value("address", std::uint64_t{0}),
                  .device = leaf.value("device", ""),
                  .subclass = leaf.value("subclass", ""),
                  .aliases_input = leaf.value("aliases_input", false)};
    if (leaf.contains("blob")) output.elements = elements_of(leaf, blob);
    if (const auto scores = leaf.find("scores"); scores != leaf.end())
      output.scores = {elements_of(*scores, blob), scores->at("shape")};
    outputs.push_back(std::move(output));
  }
  return outputs;
}

bool all_finite(const Outputs& outputs) {
  return std::ranges::all_of(outputs, [](const Output& o) { return o.elements.all_finite(); });
}

bool have_same_bits(const Outputs& left, const Outputs& right) {
  return std::ranges::equal(left, right, {}, &Output::elements, &Output::elements);
}

bool have_same_shapes(const Outputs& left, const Outputs& right) {
  return std::ranges::equal(left, right, [](const Output& a, const Output& b) {
    return a.shape == b.shape && a.elements.size() == b.elements.size();
  });
}

std::string element_name(const Output& output, std::size_t index) {
  std::vector<std::int64_t> shape = output.shape;
  if (output.dtype.starts_with("complex")) shape.push_back(2);  // two elements for each entry
  std::vector<std::size_t> subscript(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    if (shape[axis] <= 0) return output.name;
    subscript[axis] = index % shape[axis];
  }
  return shape.empty() ? output.name : fmt::format("{}{}", output.name, subscript);
}

}  // namespace kvet::tolerance

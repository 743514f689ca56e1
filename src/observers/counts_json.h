#pragma once

#include <nlohmann/json.hpp>

#include "observers/counts.h"

// The form in which counts leave the runtime.
namespace kvet::observers {

template <class Json>
void to_json(Json& json, const Counts& counts) {
  json["flops"] = counts.flops;
  json["tensor_flops"] = counts.tensor_flops;
  for (const auto& [name, field] : kCountFields) json[name] = counts.*field;
}

inline void from_json(const nlohmann::json& json, Counts& counts) {
  json.at("flops").get_to(counts.flops);
  json.at("tensor_flops").get_to(counts.tensor_flops);
  for (const auto& [name, field] : kCountFields) counts.*field = json.value(name, std::uint64_t{0});
}

inline void to_json(nlohmann::json& json, const LaunchCounts& counts) {
  json = {{"lines", counts.lines},
          {"distinct_read_sectors", counts.distinct_read_sectors},
          {"distinct_written_sectors", counts.distinct_written_sectors}};
}

inline void from_json(const nlohmann::json& json, LaunchCounts& counts) {
  json.at("lines").get_to(counts.lines);
  json.at("distinct_read_sectors").get_to(counts.distinct_read_sectors);
  json.at("distinct_written_sectors").get_to(counts.distinct_written_sectors);
}

}  // namespace kvet::observers

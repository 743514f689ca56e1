#include "audit/settings.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace kvet::audit {
namespace {

constexpr std::array<std::string_view, 3> kDeviceNames{"auto", "virtual", "cuda"};

// Calls `visit` with the name of each field that is stored as it is.
void for_each_plain_field(auto& settings, const auto& visit) {
  auto& options = settings.options;
  visit("arch", options.arch);
  visit("arch_given", options.is_arch_given);
  visit("gates", options.gates);
  visit("set", options.settings);
  visit("seed", options.seed);
  visit("full_size", options.full_size);
  visit("all_configs", options.all_configurations);
  visit("all_gates", options.all_gates_for_each);
  visit("stated_tolerance", options.admits_stated_tolerance);
  visit("sandbox", options.sandbox);
  visit("memory_limit", options.memory_limit);
  visit("time", settings.times);
}

}  // namespace

nlohmann::json encode(const Settings& settings) {
  const verify::Options& options = settings.options;
  nlohmann::json fields = {{"device", kDeviceNames.at(static_cast<int>(options.device))},
                           {"compiler", verify::name_of(options.compiler)},
                           {"timeout", options.time_limit.count()},
                           {"deadline", settings.deadline.count()}};
  if (!options.contract.file.empty()) fields["contract"] = options.contract.text;
  for_each_plain_field(settings,
                       [&](const char* name, const auto& value) { fields[name] = value; });
  return fields;
}

Settings decode_settings(const nlohmann::json& fields) {
  Settings settings{.deadline = Seconds(fields.at("deadline").get<double>())};
  verify::Options& options = settings.options;
  options.device = static_cast<verify::Device>(
      std::ranges::find(kDeviceNames, fields.at("device").get<std::string>()) -
      kDeviceNames.begin());
  options.compiler = verify::compiler_named(fields.at("compiler").get<std::string>());
  options.time_limit = Seconds(fields.at("timeout").get<double>());
  if (fields.contains("contract"))
    options.contract = verify::Contract::parse(fields["contract"], "contract.toml");
  for_each_plain_field(settings,
                       [&](const char* name, auto& value) { fields.at(name).get_to(value); });
  return settings;
}

}  // namespace kvet::audit

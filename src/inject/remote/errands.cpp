#include "inject/remote/errands.h"

#include <bit>

#include "inject/remote/recipe.h"
#include "support/interrupt.h"
#include "verify/warmth.h"

namespace kvet::inject {
namespace {

using nlohmann::json;
using worker::Message;

// A metric goes as its bits, since JSON has no infinity.
json encode(const Trial& trial) {
  json fields = {{"outcome", trial.outcome},
                 {"detail", trial.detail},
                 {"firings", json::array()},
                 {"metrics", json::object()},
                 {"protections", json::array()}};
  for (const auto& [fired, before, after] : trial.firings)
    fields["firings"].push_back({fired, before, after});
  for (const auto& [name, value] : trial.metrics)
    fields["metrics"][name] = std::bit_cast<std::uint64_t>(value);
  for (const auto& [protection, result] : trial.protections)
    fields["protections"].push_back({protection, result.outcome, result.alarm});
  return fields;
}

Trial decode_trial(const json& fields) {
  Trial trial{fields.at("outcome"), fields.at("detail")};
  for (const json& firing : fields.at("firings"))
    trial.firings.push_back({firing.at(0), firing.at(1), firing.at(2)});
  for (const auto& [name, bits] : fields.at("metrics").items())
    trial.metrics[name] = std::bit_cast<double>(bits.get<std::uint64_t>());
  for (const json& result : fields.at("protections"))
    trial.protections[result.at(0)] = {result.at(1), result.at(2)};
  return trial;
}

}  // namespace

Message request_for(std::span<const PlannedRun> runs) {
  json sites = json::array();
  for (const PlannedRun& run : runs) {
    json& own = sites.emplace_back(json::array());
    for (const fault::Fault& fault : run.faults) own.push_back(to_string(fault));
  }
  return {{{"input", runs.front().input}}, {sites.dump()}};
}

std::vector<Trial> trials_in(const Message& reply) {
  std::vector<Trial> trials;
  for (const json& fields : json::parse(reply.blobs.at(0))) trials.push_back(decode_trial(fields));
  return trials;
}

ErrandRunner::ErrandRunner(Installation installation)
    : installation_(std::move(installation)), folder_(verify::folder_of_lanes()) {}

Message ErrandRunner::answer(Message request) {
  if (!subject_) {
    subject_ = Recipe::open_packed(installation_, std::move(request), folder_.path());
    return {};
  }
  json trials = json::array();
  for (const json& sites : json::parse(request.blobs.at(0))) {
    std::vector<fault::Fault> faults;
    for (const json& site : sites) faults.push_back(fault::parse_fault(site.get<std::string>()));
    trials.push_back(encode(subject_->run(request.body.at("input"), faults)));
    // A signal also reaches the subject's helpers, whose end must not be kept as an outcome.
    throw_if_interrupted();
  }
  return {json::object(), {trials.dump(-1, ' ', false, json::error_handler_t::replace)}};
}

}  // namespace kvet::inject

// libkvet_match.so: one comparison, for python/kvet/testing.py, which runs the reference for it.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "support/text.h"
#include "tolerance/wording.h"

namespace kvet::tolerance {
namespace {

using nlohmann::json;
using Outcome = Judgement::Outcome;

// Takes {"dtype", "noise", "seed"}, and gives tensors with "has_jumps", or null. The tensors of a
// noisy run last until the next call, and all others until kvetMatch returns.
using RerunCallback = const char* (*)(const char* request);

// {"outputs": [...], "blobs": [[address, bytes], ...]}
Outputs borrowed_outputs(const json& tensors) {
  return decode_outputs(tensors.at("outputs"), [&](auto storage, std::size_t blob) {
    const auto [address, bytes] =
        tensors.at("blobs").at(blob).get<std::pair<std::uintptr_t, std::size_t>>();
    return numeric::Elements::borrowing(storage, {reinterpret_cast<const char*>(address), bytes});
  });
}

class CallerReruns : public Reruns {
 public:
  explicit CallerReruns(RerunCallback callback) : callback_(callback) {}

  std::optional<Rerun> rerun(const std::string& dtype, const Noise& noise, int seed) override {
    const json request = {{"dtype", dtype}, {"noise", noise}, {"seed", seed}};
    has_run = true;
    const char* text = callback_(request.dump().c_str());
    if (text == nullptr) return std::nullopt;
    const json reply = json::parse(text);
    return Rerun{borrowed_outputs(reply), reply.at("has_jumps")};
  }

  bool has_run = false;

 private:
  RerunCallback callback_;
};

std::optional<std::string> difference_in_form(const Outputs& actual, const Outputs& wanted,
                                              bool check_dtype) {
  if (auto difference = difference_in_outputs(actual, wanted)) return difference;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const bool is_other_kind = actual[i].elements.is_integer() != wanted[i].elements.is_integer();
    auto difference = difference_in_dtype(actual[i], wanted[i]);
    if (!check_dtype && !is_other_kind) difference.reset();
    if (!difference) difference = difference_in_shape(actual[i], wanted[i]);
    if (difference) return difference;
  }
  return std::nullopt;
}

json match(const json& request, RerunCallback callback) {
  const Outputs actual = borrowed_outputs(request.at("actual"));
  Standard standard(borrowed_outputs(request.at("native")),
                    {.input_dtypes = request.at("input_dtypes"),
                     .may_widen = request.at("may_widen"),
                     .margin = request.at("margin")});
  const Grade required =
      std::max(standard.grade(),
               grade_named(request.at("precision").get<std::string>()).value_or(standard.grade()));
  json reply = {{"outcome", "mismatch"}, {"required", name_of(required)}};
  if (auto fault = difference_in_form(actual, standard.native(), request.at("check_dtype"))) {
    reply["message"] = *fault;
    return reply;
  }

  CallerReruns reruns(callback);
  const Judgements judgements = standard.judge(actual, required, reruns);
  Outcome gravest = Outcome::right;
  std::string message;
  for (std::size_t i = 0; i < judgements.size(); ++i) {
    const Judgement& judgement = judgements[i];
    if (judgement.outcome == Outcome::right) continue;
    gravest = std::max(gravest, judgement.outcome);
    message += headline_of(judgement, actual[i], standard.oracle()[i]) + "\n";
    if (!judgement.is_wrong()) continue;
    message += extent_of(judgement, standard.oracle()[i]);
    if (!reply.contains("where")) reply["where"] = judgement.where;
  }
  if (gravest != Outcome::too_sensitive && request.at("grades")) {
    const bool meets_finest = required == standard.grade() && gravest != Outcome::wrong;
    const auto delivered = meets_finest ? required
                                        : standard.delivered(actual, standard.grade(),
                                                             required == Grade::tf32, reruns);
    if (delivered) reply["delivered"] = name_of(*delivered);
    if (delivered > required) message += loss_of_precision(*delivered, required);
  }
  if (reruns.has_run && request.at("may_widen")) message += remark_on_oracle(standard);
  reply["outcome"] = gravest == Outcome::wrong           ? "mismatch"
                     : gravest == Outcome::too_sensitive ? "inconclusive"
                                                         : "match";
  reply["message"] = trimmed(message);
  return reply;
}

}  // namespace
}  // namespace kvet::tolerance

// The reply is JSON, and lasts until this thread's next call.
extern "C" __attribute__((visibility("default"))) const char* kvetMatch(
    const char* request, kvet::tolerance::RerunCallback rerun) {
  thread_local std::string reply;
  try {
    reply = kvet::tolerance::match(nlohmann::json::parse(request), rerun).dump();
  } catch (const std::exception& error) {
    reply = nlohmann::json{{"error", error.what()}}.dump();
  }
  return reply.c_str();
}

#include "verify/oracle_memo.h"

#include <algorithm>

#include "toolchain/digest.h"

namespace kvet::verify {
namespace {

using nlohmann::json;
using worker::Message;

// What a request is about. Each rests on those before it.
enum class Topic : std::uint8_t { file, model, weights, inputs, outputs };

Topic topic_of(const json& request) {
  const std::string name = request.at("request");
  if (name == "construct") return Topic::model;
  if (name == "redraw" || name == "describe_tensors") return Topic::weights;
  if (name == "draw") return Topic::inputs;
  return name == "run" || name.starts_with("rerun") ? Topic::outputs : Topic::file;
}

bool changes_worker(const json& request) {
  static const std::array<json, 6> kNames{"parse", "load", "construct", "redraw", "draw", "run"};
  return std::ranges::count(kNames, request.at("request")) > 0;
}

void forget_from(Topic topic, std::vector<json>& requests) {
  std::erase_if(requests, [&](const json& request) { return topic_of(request) >= topic; });
}

void append_to_history(std::vector<json>& history, const json& request) {
  if (topic_of(request) == Topic::model) forget_from(Topic::model, history);
  if (changes_worker(request)) history.push_back(request);
}

// Without the cases before the last one.
std::vector<json> abridged(const std::vector<json>& history) {
  std::vector<json> kept;
  for (const json& request : history) {
    if (topic_of(request) >= Topic::inputs) forget_from(topic_of(request), kept);
    kept.push_back(request);
  }
  return kept;
}

// The file's name differs from one verification to the next.
std::string without_path(json request) {
  request.erase("path");
  return request.dump(-1, ' ', true, json::error_handler_t::replace);
}

}  // namespace

void OracleMemo::turn_to(const std::string& problem) {
  problems_.remove_if([](const Problem& known) { return known.replies.empty(); });
  const auto known = std::ranges::find(problems_, problem, &Problem::digest);
  if (known == problems_.end()) {
    problems_.push_front({problem});
  } else {
    problems_.splice(problems_.begin(), problems_, known);
  }
}

const Message* OracleMemo::find(const std::string& key) {
  const auto& replies = problems_.front().replies;
  const auto found = replies.find(key);
  ++counts_.asked;
  counts_.found += found == replies.end() ? 0 : 1;
  return found == replies.end() ? nullptr : &found->second;
}

void OracleMemo::keep(const std::string& key, const Message& reply) {
  constexpr std::size_t kGrowthWhenParsed = 10;
  std::size_t bytes = kGrowthWhenParsed * without_path(reply.body).size();
  for (const std::string& blob : reply.blobs) bytes += blob.size();
  if (problems_.front().bytes + bytes > byte_limit_) return;
  for (; bytes_ + bytes > byte_limit_; problems_.pop_back()) bytes_ -= problems_.back().bytes;
  problems_.front().replies.emplace(key, reply);
  problems_.front().bytes += bytes;
  bytes_ += bytes;
}

Message MemoisedDialogue::ask(const Message& request) {
  const Requests premises = premises_of(request.body);
  toolchain::Words parts{workload_, without_path(request.body)};
  std::ranges::transform(premises, std::back_inserter(parts), without_path);
  const std::string key = toolchain::digest_of(parts);
  const bool is_abridged = !rests_on_earlier_cases(request.body);
  append_to_history(asked_, request.body);
  const Message* known = memo_.find(key);
  if (known == nullptr) catch_up(premises, is_abridged);
  if (known == nullptr && topic_of(request.body) == Topic::inputs) check_repeatable(request.body);
  Message reply = known != nullptr ? *known : tell(request.body);
  // An error may be this machine's, and names the file.
  if (known == nullptr && !reply.body.contains("error")) memo_.keep(key, reply);
  has_drawn_in_forward_ |= reply.body.value("uses_randomness", false);
  return reply;
}

// They matter to a model that has state or may keep what it drew, and to a run that reports how
// the model's buffers change.
bool MemoisedDialogue::rests_on_earlier_cases(const json& request) const {
  if (topic_of(request) != Topic::outputs) return topic_of(request) == Topic::weights;
  if (has_drawn_in_forward_) return true;
  if (request.at("request") == "run")
    return request.at("is_stateful") != false || request.at("watch_state");
  return asked_.empty() || asked_.back().at("request") != "run" ||
         asked_.back().at("is_stateful") != false;
}

MemoisedDialogue::Requests MemoisedDialogue::premises_of(const json& request) const {
  if (rests_on_earlier_cases(request)) return asked_;
  Requests premises = abridged(asked_);
  if (topic_of(request) == Topic::file) {
    forget_from(Topic::model, premises);
  } else if (changes_worker(request)) {
    forget_from(topic_of(request), premises);
  }
  return premises;
}

void MemoisedDialogue::catch_up(const Requests& premises, bool is_abridged) {
  const Requests known = is_abridged ? abridged(told_) : told_;
  auto [surplus, missing] = std::ranges::mismatch(known, premises);
  // A draw or a run takes the place of the last. Nothing but a construction undoes the rest.
  const auto stands_in_the_way = [&](const json& request) {
    return !is_abridged || topic_of(request) < Topic::inputs;
  };
  if (std::any_of(surplus, known.end(), stands_in_the_way)) {
    missing = std::find_if(premises.begin(), missing,
                           [](const json& request) { return topic_of(request) == Topic::model; });
  }
  for (; missing != premises.end(); ++missing) tell(*missing);
}

void MemoisedDialogue::check_repeatable(json draw) {
  const std::string key = "repeatable " + workload_;
  if (memo_.knows(key)) return;
  draw["request"] = "draws_alike";
  const json answer = ask_worker_({draw}).body;
  if (!answer.value("is_alike", true)) throw UnrepeatableInputs();
  if (!answer.contains("error")) memo_.keep(key, {});
}

Message MemoisedDialogue::tell(const json& request) {
  append_to_history(told_, request);
  return ask_worker_({request});
}

}  // namespace kvet::verify

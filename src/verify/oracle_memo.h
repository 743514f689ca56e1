#pragma once

#include <functional>
#include <list>
#include <map>

#include "worker/protocol.h"

namespace kvet::verify {

// The problem's inputs do not follow from the seed alone, as with a generator of its own. Not a
// std::exception: handlers of ordinary errors must not swallow it.
struct UnrepeatableInputs {};

// What reference workers have answered, so that a problem's solutions share one oracle.
class OracleMemo {
 public:
  explicit OracleMemo(std::size_t byte_limit) : byte_limit_(byte_limit) {}

  // `problem` stands for all that the reference reads. It is that of the requests from now on.
  void turn_to(const std::string& problem);
  bool knows(const std::string& key) const { return problems_.front().replies.contains(key); }
  const worker::Message* find(const std::string& key);
  // Makes room by forgetting other problems. If there are none, the reply is not kept.
  void keep(const std::string& key, const worker::Message& reply);

  // For a problem that has raised UnrepeatableInputs.
  void stop_sharing() { problems_.front().is_shared = false; }
  bool is_shared() const { return problems_.front().is_shared; }

  struct Counts {
    std::uint64_t asked = 0;
    std::uint64_t found = 0;
  };
  const Counts& counts() const { return counts_; }

 private:
  struct Problem {
    std::string digest;
    std::map<std::string, worker::Message> replies;
    std::size_t bytes = 0;
    bool is_shared = true;
  };

  std::size_t byte_limit_;
  std::size_t bytes_ = 0;
  std::list<Problem> problems_{1};  // the current one comes first
  Counts counts_;
};

// One verification's requests to its reference worker. The worker hears of none until the memo
// lacks a reply, and is then told first of those on which that reply depends.
class MemoisedDialogue {
 public:
  using Ask = std::function<worker::Message(const worker::Message&)>;

  // `workload` tells apart the files that are generated for one problem.
  MemoisedDialogue(OracleMemo& memo, std::string workload, Ask ask_worker)
      : memo_(memo), workload_(std::move(workload)), ask_worker_(std::move(ask_worker)) {}

  // Throws UnrepeatableInputs at the first draw, if at all.
  worker::Message ask(const worker::Message& request);

 private:
  using Requests = std::vector<nlohmann::json>;

  bool rests_on_earlier_cases(const nlohmann::json& request) const;
  Requests premises_of(const nlohmann::json& request) const;
  void catch_up(const Requests& premises, bool is_abridged);
  void check_repeatable(nlohmann::json draw);
  worker::Message tell(const nlohmann::json& request);

  OracleMemo& memo_;
  std::string workload_;
  Ask ask_worker_;
  // The requests that change the worker, leaving out what a later construction undid.
  Requests asked_;
  Requests told_;
  bool has_drawn_in_forward_ = false;
};

}  // namespace kvet::verify

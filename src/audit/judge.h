#pragma once

#include "audit/settings.h"
#include "support/installation.h"
#include "verify/result.h"
#include "worker/protocol.h"

namespace kvet::audit {

// Judges one solution after another, each in fresh processes that are forked from warm ones.
//
// Every request may have "settings", which replace the judge's own from then on.
//   {"request": "start"} checks that this machine can judge.
//   {"request": "judge", "problem", "solution", "describe"} takes two bundles. The reply is
//   {"outcome"}, and a blob of JSON: {"result", "text"}, with "bench" if it was timed. "describe"
//   adds "roofline", and the outcome's operator class. A refusal has "of_solution" if the
//   solution is no text that could be judged.
class Judge {
 public:
  Judge(Installation installation, Settings settings);
  ~Judge();

  worker::Message answer(worker::Message request);

 private:
  void start();
  worker::Message judge(worker::Message request);
  verify::Options unpack(worker::Message& request);
  verify::Result verify_in_time(const verify::Options& options);
  void check_room(const std::string& complaint) const;
  std::string without_own_folder(const std::string& text) const;

  Installation installation_;
  Settings settings_;
  std::unique_ptr<verify::Warmth> warmth_;
};

}  // namespace kvet::audit

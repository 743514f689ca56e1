#pragma once

#include "cluster/crew.h"

namespace kvet::cluster {

// Jobs that give the same reply in any lane, and so can be done again.
class Work {
 public:
  using Job = std::uint64_t;

  virtual ~Work() = default;

  // Each lane's first request. If it is refused, so is the whole work.
  virtual worker::Message briefing() = 0;
  virtual bool has_more() const = 0;
  virtual Job take(Lane lane) = 0;
  virtual worker::Message request_for(Job job) = 0;
  // A reply may be a refusal for bad input. Other refusals count as lost lanes do.
  virtual void finish(Job job, const worker::Message& reply) = 0;
  // After several attempts.
  virtual void give_up(Job job, const std::string& why) = 0;
  // Called several times a second.
  virtual void show_progress(std::size_t ready_lanes) = 0;
};

// Returns when no job is left. If a lane's disk is full, it lets the others finish theirs, and
// throws EnvironmentError.
void work_off(Work& work, Crew& crew);

}  // namespace kvet::cluster

#pragma once

#include <memory>
#include <optional>

#include "support/installation.h"
#include "support/process.h"
#include "worker/protocol.h"

namespace kvet::cluster {

using Lane = int;

// Processes of one kvet command, here or on other machines. Each answers one request at a time.
class Crew {
 public:
  struct Event {
    enum class Kind : std::uint8_t { joined, replied, lost };

    Kind kind;
    Lane lane;
    worker::Message reply;
    std::string why;  // it was lost. Another takes its place, under a new number
  };

  virtual ~Crew() = default;

  virtual void send(Lane lane, const worker::Message& request) = 0;
  // Gives nothing if nothing happens within a moment.
  virtual std::optional<Event> wait() = 0;
};

struct Staffing {
  std::string command;           // kvet's, which serves descriptor 3
  std::string ray;               // an address, or "local"; empty starts processes here
  unsigned lanes = 0;            // 0 is one for each core that has memory enough, or for each GPU
  std::uint64_t most_lanes = 1;  // that there is work for
  bool needs_gpu = false;        // under Ray, one of its own for each lane
};

std::unique_ptr<Crew> local_crew(const Installation& installation, const Staffing& staffing);
// Throws InputError if Ray is not installed, or no cluster answers.
std::unique_ptr<Crew> ray_crew(const Installation& installation, const Staffing& staffing);

inline std::unique_ptr<Crew> hire(const Installation& installation, const Staffing& staffing) {
  return (staffing.ray.empty() ? local_crew : ray_crew)(installation, staffing);
}

}  // namespace kvet::cluster

kvet_component(verify
  SOURCES attribution.cpp candidate.cpp cases.cpp faults.cpp launcher.cpp reference.cpp replies.cpp
          result.cpp session.cpp source_map.cpp tolerance.cpp usual_check.cpp verify.cpp
          gates/gate.cpp gates/memory.cpp gates/values.cpp
  LINKS kvet_numeric kvet_problem kvet_toolchain kvet_worker)

kvet_component(observers
  SOURCES barrier_checker.cpp conflicts.cpp flights.cpp footprints.cpp happens_before.cpp
          memory_checker.cpp race_detector.cpp remote_visits.cpp shadow.cpp tensor_races.cpp
          unwritten_reads.cpp
  LINKS kvet_vgpu)
kvet_component(counter SOURCES access_patterns.cpp counter.cpp instruction_work.cpp
               LINKS kvet_observers)

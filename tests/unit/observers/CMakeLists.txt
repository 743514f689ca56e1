kvet_test(observers
  SOURCES barrier_checker_test.cpp memory_checker_test.cpp race_detector_test.cpp
  LINKS kvet_vgpu_harness)
target_compile_options(observers_test PRIVATE -O0)

kvet_test(observers SOURCES memory_checker_test.cpp LINKS kvet_vgpu_harness)
target_compile_options(observers_test PRIVATE -O0)

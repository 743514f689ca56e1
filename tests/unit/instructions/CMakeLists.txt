kvet_test(instructions
  SOURCES approximate_test.cpp bits_test.cpp convert_test.cpp float_test.cpp integer_test.cpp reference.cpp
  LINKS kvet_vgpu_harness)
# The expectations change the host's rounding mode.
target_compile_options(instructions_test PRIVATE -frounding-math)

add_library(kvet_vgpu_harness STATIC harness.cpp)
target_include_directories(kvet_vgpu_harness PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(kvet_vgpu_harness PUBLIC kvet_observers GTest::gtest)

kvet_test(vgpu
  SOURCES data_test.cpp control_test.cpp warp_test.cpp grid_test.cpp device_test.cpp
  LINKS kvet_vgpu_harness)
# These spend their time in the library, and compile several times faster unoptimised.
target_compile_options(vgpu_test PRIVATE -O0)

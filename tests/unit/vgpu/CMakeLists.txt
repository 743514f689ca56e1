add_library(kvet_vgpu_harness STATIC harness.cpp)
target_include_directories(kvet_vgpu_harness PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(kvet_vgpu_harness PUBLIC kvet_observers GTest::gtest)

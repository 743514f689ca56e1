cmake_minimum_required(VERSION 3.22)
project(kvet VERSION 0.1.0 LANGUAGES CXX)

option(KVET_TESTS "Build the C++ tests" OFF)
option(KVET_BENCHMARKS "Build the benchmarks" OFF)
option(KVET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/settings.cmake)
include(cmake/package.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

# Each component may depend only on those before it.
foreach(component support numeric tolerance ptx vgpu observers fault gpu cudart torch toolchain worker problem
                  verify extract sol report profile score bench execbench crosscheck store cluster audit
                  llm inject page cli)
  add_subdirectory(src/${component})
endforeach()

if(KVET_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(KVET_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

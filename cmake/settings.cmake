set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Headers are most of the cost of building and of linting, so each target is one translation unit.
# Its files' private names must therefore differ.
option(CMAKE_UNITY_BUILD "Compile each target's sources together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(KVET_CCACHE ccache)
if(KVET_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${KVET_CCACHE})
endif()

# A contracted a * b + c rounds once where PTX says twice.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

if(KVET_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# Highway's targets are bits: 8 is AVX-512, 9 is AVX2, and 14 is SSE2, the portable one on x86 where
# Highway has it. Bits 15 to 27 are Arm's scalable vectors and newer NEONs.
set(disabled_targets 0xFFFBCFF)
if(KVET_SANITIZE)
  set(disabled_targets 0xFFFBDFF)  # also AVX-512, to save build time
endif()
set(KVET_VECTOR_TARGETS HWY_DISABLED_TARGETS=${disabled_targets}LL)

# kvet_component(name SOURCES a.cpp ... [LINKS target ...]) makes the static library kvet_<name>.
function(kvet_component name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINKS")
  add_library(kvet_${name} STATIC ${ARG_SOURCES})
  target_include_directories(kvet_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(kvet_${name} PUBLIC fmt::fmt Threads::Threads ${ARG_LINKS})
endfunction()

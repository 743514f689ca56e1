find_package(hwy REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kvet_component(vgpu SOURCES ${sources} LINKS kvet_numeric kvet_ptx kvet_support hwy::hwy)
kvet_package_dependency(hwy::hwy)

# Each file in instructions/ is a family: see instructions/family.h.
file(GLOB family_files CONFIGURE_DEPENDS instructions/*.cpp)
set_source_files_properties(${family_files} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(families "")
foreach(family_file ${family_files})
  get_filename_component(family ${family_file} NAME_WE)
  string(APPEND families "KVET_FAMILY(${family})\n")
endforeach()
file(CONFIGURE OUTPUT families.inc CONTENT "${families}")
target_include_directories(kvet_vgpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Highway's targets are bits: 8 is AVX-512, 9 is AVX2, and 14 is SSE2, the portable one on x86 where
# Highway has it. Bits 15 to 27 are Arm's scalable vectors and newer NEONs.
set(disabled_targets 0xFFFBCFF)
if(KVET_SANITIZE)
  set(disabled_targets 0xFFFBDFF)  # also AVX-512, to save build time
endif()
target_compile_definitions(kvet_vgpu PRIVATE HWY_DISABLED_TARGETS=${disabled_targets}LL)
# One row is read as integers by one op and as floats by the next.
target_compile_options(kvet_vgpu PRIVATE -fno-strict-aliasing -fno-math-errno -fno-trapping-math
                                         -fno-stack-protector)

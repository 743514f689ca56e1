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

target_compile_definitions(kvet_vgpu PRIVATE ${KVET_VECTOR_TARGETS})
# One row is read as integers by one op and as floats by the next.
target_compile_options(kvet_vgpu PRIVATE -fno-strict-aliasing -fno-math-errno -fno-trapping-math
                                         -fno-stack-protector)

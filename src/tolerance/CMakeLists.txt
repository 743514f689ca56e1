kvet_component(tolerance
  SOURCES error_map.cpp error_place.cpp fit.cpp grade.cpp output.cpp ranking.cpp standard.cpp wording.cpp
  LINKS kvet_numeric kvet_support nlohmann_json::nlohmann_json)
if(NOT KVET_SANITIZE)
  target_compile_options(kvet_tolerance PRIVATE -O1)
endif()

# For kvet.testing, which compares inside the caller's process.
add_library(kvet_match SHARED match.cpp)
target_link_libraries(kvet_match PRIVATE kvet_tolerance)
target_compile_options(kvet_match PRIVATE -O0)
target_link_options(kvet_match PRIVATE LINKER:--exclude-libs,ALL,-Bsymbolic,--no-undefined)
kvet_package_target(kvet_match lib)

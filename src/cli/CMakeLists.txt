file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(kvet ${sources})
target_link_libraries(kvet PRIVATE CLI11::CLI11
  kvet_audit
  kvet_bench
  kvet_crosscheck
  kvet_cudart
  kvet_execbench
  kvet_extract
  kvet_inject
  kvet_page
  kvet_profile
  kvet_report
  kvet_report_bounds
  kvet_score)
# Nothing here is hot, and CLI11 is slow to optimise.
target_compile_options(kvet PRIVATE -O0)
kvet_package_target(kvet bin)

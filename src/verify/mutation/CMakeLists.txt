kvet_component(verify_mutation
  SOURCES deep_search.cpp mutants.cpp mutate.cpp recording.cpp trials.cpp
  LINKS kvet_ptx_mutation kvet_verify)
# It needs workers, so no unit test runs it, and instrumenting it would only take time.
target_compile_options(kvet_verify_mutation PRIVATE -O0 -fno-sanitize=all)

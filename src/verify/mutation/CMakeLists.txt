kvet_component(verify_mutation
  SOURCES deep_search.cpp mutants.cpp mutate.cpp recording.cpp trials.cpp
  LINKS kvet_ptx_mutation kvet_verify)
target_compile_options(kvet_verify_mutation PRIVATE -O0)

kvet_component(problem SOURCES fixed_sizes.cpp shrink.cpp sol_execbench.cpp source_file.cpp
  LINKS kvet_support nlohmann_json::nlohmann_json)
target_compile_options(kvet_problem PRIVATE -O0)

kvet_component(inject_remote SOURCES errands.cpp recipe.cpp remote_runs.cpp
               LINKS kvet_campaign kvet_cluster kvet_inject_model kvet_inject_solution kvet_judge)
target_compile_options(kvet_inject_remote PRIVATE -O0)
target_link_libraries(kvet_inject INTERFACE kvet_inject_remote)

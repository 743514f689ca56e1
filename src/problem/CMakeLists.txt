kvet_component(problem SOURCES fixed_sizes.cpp shrink.cpp source_file.cpp LINKS kvet_support)

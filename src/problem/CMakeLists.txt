kvet_component(problem SOURCES shrink.cpp source_file.cpp LINKS kvet_support)

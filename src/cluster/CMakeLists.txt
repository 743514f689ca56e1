kvet_component(cluster SOURCES dispatch.cpp lane.cpp local_crew.cpp ray_crew.cpp LINKS kvet_worker)
target_compile_options(kvet_cluster PRIVATE -O0)
target_compile_definitions(kvet_cluster PUBLIC KVET_VERSION="${PROJECT_VERSION}")

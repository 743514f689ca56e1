kvet_component(worker SOURCES nursery.cpp process_tree.cpp protocol.cpp python.cpp sandbox.cpp worker.cpp
               LINKS kvet_support nlohmann_json::nlohmann_json)

kvet_component(observers SOURCES memory_checker.cpp LINKS kvet_vgpu)

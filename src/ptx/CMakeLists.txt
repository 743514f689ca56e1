kvet_component(ptx SOURCES types.cpp)

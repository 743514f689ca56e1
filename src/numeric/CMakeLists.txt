kvet_component(numeric SOURCES float_format.cpp)

kvet_component(numeric SOURCES compare.cpp float_format.cpp)

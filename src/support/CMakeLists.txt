kvet_component(support SOURCES files.cpp installation.cpp interrupt.cpp process.cpp text.cpp)
kvet_package_dependency(fmt::fmt)

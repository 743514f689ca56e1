add_library(kvet_inject INTERFACE)

foreach(part card solution model campaign remote)
  add_subdirectory(${part})
endforeach()

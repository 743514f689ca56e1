kvet_component(ptx_mutation
  SOURCES alteration.cpp control_faults.cpp mutation.cpp rewrite.cpp sum_faults.cpp value_faults.cpp
  LINKS kvet_ptx)

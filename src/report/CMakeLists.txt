# Static, so that the wheel needs nothing more.
find_library(KVET_PUGIXML libpugixml.a REQUIRED)

kvet_component(report
  SOURCES calibration.cpp csv.cpp extraction.cpp json.cpp junit.cpp live.cpp mutation.cpp progress.cpp sarif.cpp
          style.cpp svg.cpp terminal.cpp wording.cpp
  LINKS kvet_verify kvet_verify_calibration kvet_verify_mutation ${KVET_PUGIXML})
target_compile_options(kvet_report PRIVATE -O0)

kvet_component(report_bounds SOURCES bounds.cpp LINKS kvet_report kvet_sol)
target_compile_options(kvet_report_bounds PRIVATE -O0)

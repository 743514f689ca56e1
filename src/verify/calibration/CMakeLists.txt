kvet_component(verify_calibration
  SOURCES calibrate.cpp contract_edit.cpp derivation.cpp known_good.cpp LINKS kvet_verify)
target_include_directories(kvet_verify_calibration SYSTEM PRIVATE ${KVET_TOML_INCLUDE})
target_compile_options(kvet_verify_calibration PRIVATE -O0)

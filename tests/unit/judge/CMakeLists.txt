kvet_test(judge
  SOURCES calibration_test.cpp compare_test.cpp contract_test.cpp error_place_test.cpp
          redraw_test.cpp report_test.cpp shrink_test.cpp source_file_test.cpp worker_test.cpp
  LINKS kvet_report)
target_compile_definitions(judge_test PRIVATE KVET_STORED="${PROJECT_SOURCE_DIR}/tests/stored")
target_compile_options(judge_test PRIVATE -O0)

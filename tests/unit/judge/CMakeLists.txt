kvet_test(judge
  SOURCES compare_test.cpp report_test.cpp shrink_test.cpp source_file_test.cpp worker_test.cpp
  LINKS kvet_report)

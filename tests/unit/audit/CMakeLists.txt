kvet_test(audit SOURCES dispatch_test.cpp memo_test.cpp parts_test.cpp LINKS kvet_audit)
target_compile_options(audit_test PRIVATE -O0)

kvet_test(ptx SOURCES parser_test.cpp refusal_test.cpp LINKS kvet_ptx)

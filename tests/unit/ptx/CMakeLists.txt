kvet_test(ptx SOURCES mutation_test.cpp parser_test.cpp refusal_test.cpp LINKS kvet_ptx_mutation)
target_compile_options(ptx_test PRIVATE -O0)

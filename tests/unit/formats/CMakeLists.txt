kvet_test(float_format SOURCES float_format_test.cpp LINKS kvet_numeric)

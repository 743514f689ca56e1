kvet_test(toolchain SOURCES cache_test.cpp compiler_output_test.cpp extension_test.cpp
          LINKS kvet_toolchain)

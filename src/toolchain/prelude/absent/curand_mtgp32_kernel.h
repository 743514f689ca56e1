// Clang includes this header in all CUDA code, even where cuRAND is not installed.

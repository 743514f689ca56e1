kvet_test(tensor_cores
  SOURCES async_test.cpp byte_matrix_test.cpp cluster_test.cpp fragment_test.cpp product_test.cpp
          tensor_finding_test.cpp tensor_map_test.cpp tensor_move_test.cpp tensor_product_test.cpp
  LINKS kvet_vgpu_harness)
target_compile_options(tensor_cores_test PRIVATE -O0)
target_compile_definitions(tensor_cores_test PRIVATE
  KVET_RECORDINGS="${PROJECT_SOURCE_DIR}/../shared/tensor-core-vectors")

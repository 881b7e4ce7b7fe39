sinter_test(modules
  SOURCES fixtures.cpp files_test.cpp onnx_bad_input_test.cpp onnx_operators_test.cpp onnx_shapes_test.cpp
  LINK sinter::modules sinter::test_onnx)

sinter_test(checkpoints
  SOURCES checkpoint_test.cpp fixtures.cpp safetensors_test.cpp
  LINK sinter::modules sinter::test_onnx)
sinter_test(nn SOURCES nn_module_test.cpp LINK sinter::modules)

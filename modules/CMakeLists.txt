find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_package(nlohmann_json REQUIRED)

sinter_library(modules
  SOURCES
    files/mapped_file.cpp
    files/write_file.cpp
    nn/call.cpp
    nn/init.cpp
    nn/layers/activations.cpp
    nn/layers/attention.cpp
    nn/layers/checks.cpp
    nn/layers/convolution.cpp
    nn/layers/linear.cpp
    nn/layers/normalization.cpp
    nn/layers/recurrent.cpp
    nn/layers/sequential.cpp
    nn/layers/transformer.cpp
    nn/losses.cpp
    nn/module.cpp
    nn/shaped.cpp
    nn/summary.cpp
    onnx/call.cpp
    onnx/float_sizes.cpp
    onnx/functions.cpp
    onnx/importer.cpp
    onnx/input_types.cpp
    onnx/known_values.cpp
    onnx/node_order.cpp
    onnx/onnx.cpp
    onnx/operators/activations.cpp
    onnx/operators/attention.cpp
    onnx/operators/control.cpp
    onnx/operators/convolution.cpp
    onnx/operators/elementwise.cpp
    onnx/operators/heads.cpp
    onnx/operators/images.cpp
    onnx/operators/indexing.cpp
    onnx/operators/layers.cpp
    onnx/operators/losses.cpp
    onnx/operators/microsoft_attention.cpp
    onnx/operators/microsoft_layers.cpp
    onnx/operators/normalization.cpp
    onnx/operators/pooling.cpp
    onnx/operators/quantization.cpp
    onnx/operators/random.cpp
    onnx/operators/recurrent.cpp
    onnx/operators/reductions.cpp
    onnx/operators/resize.cpp
    onnx/operators/sampling.cpp
    onnx/operators/selection.cpp
    onnx/operators/signal.cpp
    onnx/operators/sources.cpp
    onnx/operators/table.cpp
    onnx/operators/views.cpp
    onnx/proto.cpp
    onnx/tensor_reader.cpp
    optim/algorithms.cpp
    optim/optimizer.cpp
    weights/checkpoint.cpp
    weights/npy.cpp
    weights/safetensors_json.cpp
    weights/safetensors_read.cpp
    weights/safetensors_write.cpp
  LINK sinter::graph)
target_include_directories(sinter_modules SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(sinter_modules PRIVATE nlohmann_json::nlohmann_json)

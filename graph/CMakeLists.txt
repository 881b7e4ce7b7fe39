# The runtime links the types alone.
sinter_library(types
  SOURCES
    types/dim.cpp
    types/dim_bounds.cpp
    types/dim_division.cpp
    types/dtype.cpp
    types/memory.cpp
    types/quote.cpp
    types/shape.cpp
    types/signature.cpp
    types/tensor.cpp
  LINK fmt::fmt)

sinter_library(graph
  SOURCES
    graph.cpp
    ir/builder.cpp
    ir/graph.cpp
    ir/op.cpp
    ir/ops/composites.cpp
    ir/ops/definition.cpp
    ir/ops/elementwise.cpp
    ir/ops/movement.cpp
    ir/ops/reductions.cpp
    ir/ops/sources.cpp
    ir/ops/strided.cpp
    ir/transform.cpp
    ir/verify.cpp
    ops/composites.cpp
    ops/elementwise.cpp
    ops/movement.cpp
    ops/reductions.cpp
    reference/evaluate.cpp
    text/field_reader.cpp
    text/number.cpp
    text/parse.cpp
    text/print.cpp
    text/scanner.cpp
  LINK sinter::types)

sinter_program(encoder_latency SOURCES encoder_latency.cpp LINK sinter::codegen sinter::modules)

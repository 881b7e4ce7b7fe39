sinter_program(encoder_latency SOURCES encoder_latency.cpp LINK sinter::codegen sinter::modules)
sinter_program(train_digits SOURCES train_digits.cpp LINK sinter::codegen sinter::modules)

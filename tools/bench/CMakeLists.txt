sinter_program(sinter_limits SOURCES limits.cpp LINK fmt::fmt Threads::Threads)
# The limits are the machine's, so they must not depend on the build type.
target_compile_options(sinter_limits PRIVATE -O2)

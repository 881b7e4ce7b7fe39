sinter_library(runtime
  SOURCES executable.cpp kernel_abi.cpp launcher.cpp runner.cpp thread_pool.cpp
  LINK sinter::types Threads::Threads)

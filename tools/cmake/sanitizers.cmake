# Where a sanitized build spends its optimisation. The preset's -Og compiles about as fast as -O0, since less code is
# left to instrument. -O1 takes half as long again, so only the libraries in which the suites spend their time get it.

foreach(target sinter_types sinter_graph sinter_test_support)
  if(TARGET ${target})
    target_compile_options(${target} PRIVATE -O1)
  endif()
endforeach()

# It runs every GPU thread of the CUDA suites, and has no sanitizers in it.
if(TARGET sinter_simulator)
  sinter_optimised(sinter_simulator)
endif()

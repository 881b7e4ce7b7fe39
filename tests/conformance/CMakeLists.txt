set(SINTER_ONNX_CASES ${PROJECT_SOURCE_DIR}/../shared/onnx-conformance.tar.xz
    CACHE FILEPATH "An archive of cases from ONNX's test suite")

if(SINTER_WITH_LLVM)
  add_test(NAME onnx_conformance COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:sinter> ${SINTER_ONNX_CASES})
  set_tests_properties(onnx_conformance PROPERTIES SKIP_RETURN_CODE ${SINTER_SKIP_STATUS})
else()
  sinter_skipped_test(onnx_conformance "it needs the CPU back end")
endif()

# What `cmake --install` and CPack lay out. Every path in it is relative, so the folder can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sinter)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The `runtime` component is all that a machine needs to run artifacts.
install(TARGETS sinter_runtime_shared EXPORT sinter LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS sinter_shared EXPORT sinter LIBRARY COMPONENT compiler NAMELINK_COMPONENT development)
if(TARGET sinter)
  set_target_properties(sinter PROPERTIES EXPORT_NAME cli)
  install(TARGETS sinter EXPORT sinter RUNTIME COMPONENT compiler)
endif()

foreach(header IN LISTS sinter_public_headers sinter_included_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sinter/${folder} COMPONENT development)
endforeach()
install(DIRECTORY examples/server DESTINATION ${CMAKE_INSTALL_DATADIR}/sinter/examples COMPONENT development)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/sinter COMPONENT development)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/sinter COMPONENT development)

# The libraries have no dependency that a program must find, so the list of targets is the whole configuration.
install(EXPORT sinter NAMESPACE sinter:: FILE sinter-targets.cmake DESTINATION ${config_dir} COMPONENT development)
file(CONFIGURE OUTPUT ${sinter_package_dir}/sinter-config.cmake @ONLY
     CONTENT "include(\${CMAKE_CURRENT_LIST_DIR}/sinter-targets.cmake)\n")
write_basic_package_version_file(${sinter_package_dir}/sinter-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${sinter_package_dir}/sinter-config.cmake ${sinter_package_dir}/sinter-config-version.cmake
        DESTINATION ${config_dir} COMPONENT development)

function(sinter_install_pkgconfig name library description requires)
  file(RELATIVE_PATH include_dir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in ${sinter_package_dir}/${name}.pc @ONLY)
  install(FILES ${sinter_package_dir}/${name}.pc DESTINATION ${pkgconfig_dir} COMPONENT development)
endfunction()
sinter_install_pkgconfig(sinter-runtime sinter_runtime "Runs models that Sinter has compiled" "")
sinter_install_pkgconfig(sinter sinter "${PROJECT_DESCRIPTION}" "sinter-runtime = ${PROJECT_VERSION}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME sinter-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()

# Stamps the version and the commit into the build. Run as a script, it rewrites the header only
# when the commit has changed.
if(CMAKE_SCRIPT_MODE_FILE)
  execute_process(COMMAND git -C ${source} describe --always --dirty --abbrev=12
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT commit)
    set(commit unknown)
  endif()
  file(CONFIGURE OUTPUT ${header} CONTENT
    "#define PHASOR_VERSION \"${version}\"\n#define PHASOR_COMMIT \"${commit}\"\n")
  return()
endif()

set(stamp ${PROJECT_BINARY_DIR}/generated/phasor_stamp.h)
add_custom_target(phasor_stamp BYPRODUCTS ${stamp} COMMENT "Stamping the version" VERBATIM
  COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Dheader=${stamp}
          -Dversion=${PROJECT_VERSION} -P ${CMAKE_CURRENT_LIST_FILE})
add_dependencies(phasor_platform phasor_stamp)
set_source_files_properties(platform/core/version.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

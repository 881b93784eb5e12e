# Joins the files of launch/report/page into one string in the program.
set(folder ${PROJECT_SOURCE_DIR}/launch/report/page)
file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${folder}/page.html ${folder}/style.css ${scripts})
set(script "'use strict';\n")
foreach(file IN LISTS scripts)
  file(READ ${file} text)
  string(APPEND script "${text}")
endforeach()
file(READ ${folder}/style.css style)
file(READ ${folder}/page.html page)
string(REPLACE "/*STYLE*/" "${style}" page "${page}")
string(REPLACE "/*SCRIPT*/" "${script}" page "${page}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/phasor_page.h @ONLY
  CONTENT "constexpr const char* kPage = R\"page(@page@)page\";\n")
set_source_files_properties(launch/report/page.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

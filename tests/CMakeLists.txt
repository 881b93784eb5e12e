find_package(Catch2 3 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(emulator|faults|plugins|simulator|tools)/[^/]*$")
add_library(phasor_test_cases OBJECT ${sources})
phasor_unite(phasor_test_cases ${sources})
target_link_libraries(phasor_test_cases PUBLIC
  phasor_common Catch2::Catch2WithMain phasor_dataset_libraries)
target_precompile_headers(phasor_test_cases REUSE_FROM phasor_pch)
# The tests spend their time in the library, and build in half the time without optimisation.
# Clang refuses the precompiled header under -O0, so its optional passes are skipped instead.
target_compile_options(phasor_test_cases PUBLIC
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-mllvm --opt-bisect-limit=0 -mllvm --opt-bisect-verbose=false>")
add_executable(phasor_tests ${PROJECT_SOURCE_DIR}/cmake/precompiled.cpp)
phasor_link_program(phasor_tests)
target_link_libraries(phasor_tests PRIVATE phasor_test_cases)

# Compiles CUDA kernels as C++, for the emulator.
function(phasor_emulate name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  set(options -O1 -fno-strict-aliasing -fsanitize=alignment -Wno-pass-failed
    -include ${PROJECT_SOURCE_DIR}/tests/emulator/builtins.cuh)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${options}")
endfunction()

if(NOT PHASOR_CUDA)
  file(GLOB_RECURSE emulated CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/platform/*.cu emulator/*.cu)
  phasor_emulate(phasor_emulated ${emulated})
  target_sources(phasor_emulated PRIVATE emulator/threads.cpp)
  target_link_libraries(phasor_emulated PRIVATE Catch2::Catch2)
  if(PHASOR_FUZZED) # AddressSanitizer cannot follow the fibers' stacks.
    target_compile_options(phasor_emulated PRIVATE -mllvm -asan-stack=0)
  endif()
  target_link_libraries(phasor_tests PRIVATE phasor_emulated)
endif()
add_library(phasor_faults MODULE faults/storage_faults.cpp)
target_link_libraries(phasor_faults PRIVATE ${CMAKE_DL_LIBS})
# It is preloaded into mpirun too, which has no sanitizer.
target_compile_options(phasor_faults PRIVATE -fno-sanitize=all)
set_target_properties(phasor_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
# The C++ example, for the tests in which a Python file stands in for it.
add_library(phasor_trained_rope MODULE EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/plugin/trained_rope.cpp)
target_include_directories(phasor_trained_rope PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(phasor_trained_rope PRIVATE phasor_common)
set_target_properties(phasor_trained_rope PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
foreach(tool image_tool tower_tool dense_tool decode_tool)
  add_executable(phasor_${tool} tools/${tool}.cpp)
  phasor_link_program(phasor_${tool})
endforeach()
add_executable(phasor_fuzzer EXCLUDE_FROM_ALL tools/fuzzer.cpp fuzz/sources.cpp fuzz/stored_files.cpp support/folder.cpp
  datasets/text/readers/sample_sources.cpp)
target_link_libraries(phasor_fuzzer PRIVATE phasor_dataset_libraries)
phasor_link_program(phasor_fuzzer)
target_link_options(phasor_fuzzer PRIVATE -fsanitize=fuzzer)
if(PHASOR_FUZZED)
  foreach(folder platform datasets checkpoints)
    target_compile_options(phasor_${folder} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endforeach()
endif()
add_dependencies(phasor_tests phasor phasor_faults)
add_test(NAME phasor COMMAND phasor_tests)
if(EXISTS "${PHASOR_SIMULATOR}/lib/libc10_cuda.so" AND NOT PHASOR_CUDA)
  add_subdirectory(simulator EXCLUDE_FROM_ALL)
endif()

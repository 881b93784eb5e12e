# Finds LibTorch in a conda environment, a pip wheel or an unpacked archive, and defines
# LibTorch::LibTorch. The component CUDA adds the CUDA back end to that target.
#
# LibTorch's own TorchConfig.cmake is not used: with a CUDA wheel it demands a whole CUDA toolkit
# even for a CPU build, and it replaces the project's CUDA architectures and flags.

# The suffixes accept torch.utils.cmake_prefix_path, which ends in share/cmake.
find_path(LibTorch_INCLUDE_DIR ATen/ATen.h PATH_SUFFIXES ../../include)
cmake_path(GET LibTorch_INCLUDE_DIR PARENT_PATH LibTorch_PREFIX)

set(names torch_cpu c10)
if(CUDA IN_LIST LibTorch_FIND_COMPONENTS)
  list(APPEND names torch_cuda c10_cuda)
endif()
set(variables)
foreach(name IN LISTS names)
  find_library(LibTorch_${name}_LIBRARY ${name} HINTS ${LibTorch_PREFIX}/lib)
  list(APPEND variables LibTorch_${name}_LIBRARY)
endforeach()

set(version_header ${LibTorch_INCLUDE_DIR}/torch/headeronly/version.h)
if(EXISTS ${version_header})
  file(STRINGS ${version_header} lines REGEX "^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers . LibTorch_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_INCLUDE_DIR LibTorch_VERSION ${variables}
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE "Add the folder that holds LibTorch's include/ and lib/ to CMAKE_PREFIX_PATH.")
if(NOT LibTorch_FOUND OR TARGET LibTorch::LibTorch)
  return()
endif()

# A wheel bundles fmt's headers, which would hide those of the fmt that is linked. Links to
# LibTorch's own folders leave them out.
set(headers ${LibTorch_INCLUDE_DIR})
if(EXISTS ${headers}/fmt AND NOT EXISTS ${LibTorch_PREFIX}/lib/cmake/fmt)
  set(headers ${PROJECT_BINARY_DIR}/libtorch-include)
  file(MAKE_DIRECTORY ${headers})
  foreach(folder ATen c10 caffe2 torch)
    file(CREATE_LINK ${LibTorch_INCLUDE_DIR}/${folder} ${headers}/${folder} SYMBOLIC)
  endforeach()
endif()

add_library(LibTorch::LibTorch INTERFACE IMPORTED)
target_include_directories(LibTorch::LibTorch INTERFACE ${headers} ${headers}/torch/csrc/api/include)
# LibTorch is released with NDEBUG, on which the layout of its RecordFunction depends.
string(TOUPPER "CMAKE_CXX_FLAGS_${CMAKE_BUILD_TYPE}" flags)
if(NOT "${${flags}}" MATCHES NDEBUG)
  target_compile_definitions(LibTorch::LibTorch INTERFACE NDEBUG)
endif()
# libtorch_cuda registers its operators when it loads, so it must stay even if no symbol is used.
set(CMAKE_LINK_LIBRARY_USING_always LINKER:--push-state,--no-as-needed <LINK_ITEM> LINKER:--pop-state
  CACHE INTERNAL "")
set(CMAKE_LINK_LIBRARY_USING_always_SUPPORTED TRUE CACHE INTERNAL "")
foreach(variable IN LISTS variables)
  target_link_libraries(LibTorch::LibTorch INTERFACE "$<LINK_LIBRARY:always,${${variable}}>")
endforeach()
# LibTorch finds the libraries that it loads through its own run path.
target_link_options(LibTorch::LibTorch INTERFACE LINKER:--allow-shlib-undefined)

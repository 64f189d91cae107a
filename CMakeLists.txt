cmake_minimum_required(VERSION 3.20)
project(stepscope VERSION 0.1.0 LANGUAGES C)

option(STEPSCOPE_WERROR "Treat warnings as errors" OFF)
option(STEPSCOPE_TESTS "Build the C tests" OFF)
option(STEPSCOPE_FUZZ "Build the libFuzzer targets, under ASan and UBSan (needs clang)" OFF)
option(STEPSCOPE_PYTHON "Build the Python package" ON)
option(STEPSCOPE_BUNDLE "Link zstd and SQLite statically, for a wheel that runs on other machines" OFF)
set(STEPSCOPE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE SS_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
                    -Wno-format-nonliteral -Wno-missing-field-initializers)
if(STEPSCOPE_WERROR)
  add_compile_options(-Werror)
endif()
if(STEPSCOPE_FUZZ)
  set(STEPSCOPE_SANITIZE fuzzer-no-link,address,undefined)
  add_compile_definitions(SS_LEX_READ_SIZE=97)
endif()
if(STEPSCOPE_SANITIZE)
  add_compile_options(-fsanitize=${STEPSCOPE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STEPSCOPE_SANITIZE})
endif()
include_directories(include src)

include(cmake/libraries.cmake)

# A target from every C file under the given folders of src/.
function(stepscope_library name type)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} ${type} ${sources})
endfunction()

# All that the training process and the readers have in common.
stepscope_library(ss_common STATIC base capture steps)
target_link_libraries(ss_common PUBLIC zstd::zstd ZLIB::ZLIB Threads::Threads m)

stepscope_library(ss_analysis STATIC model read analyze judge export present launch)
target_link_libraries(ss_analysis PUBLIC ss_common SQLite::SQLite3 ${CMAKE_DL_LIBS})

include(cmake/recorder.cmake)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(stepscope ${cli_sources})
target_link_libraries(stepscope PRIVATE ss_analysis)
set_target_properties(stepscope PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
include(cmake/web.cmake)

add_executable(rules_page EXCLUDE_FROM_ALL scripts/rules_page.c)
target_link_libraries(rules_page PRIVATE ss_analysis)
add_custom_target(rules-page COMMAND rules_page > ${PROJECT_SOURCE_DIR}/docs/reference/rules.md)

if(STEPSCOPE_PYTHON)
  include(cmake/python.cmake)
  include(cmake/collate.cmake)
endif()

if(STEPSCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
if(STEPSCOPE_TESTS OR STEPSCOPE_FUZZ)
  add_subdirectory(fuzz)
endif()

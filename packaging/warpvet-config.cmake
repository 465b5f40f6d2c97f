# warpvet for CMake 3.19 or newer. Both functions add a CTest test.

find_program(WARPVET_EXECUTABLE warpvet HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" REQUIRED)

# warpvet_prove(TARGET [OPTIONS flag...])
#
# Proves the target's sources, with its include folders and definitions. The test and the build
# target are both named TARGET-prove.
function(warpvet_prove target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "warpvet_prove: put `${arg_UNPARSED_ARGUMENTS}` after OPTIONS")
  endif()
  get_target_property(source_dir ${target} SOURCE_DIR)
  set(sources "$<TARGET_PROPERTY:${target},SOURCES>")
  set(folders "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(macros "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  set(command
    "${WARPVET_EXECUTABLE}" prove
    "$<FILTER:${sources},INCLUDE,[.](cu|cl|ptx|c|cc|cpp|cxx)$>"
    "$<$<BOOL:${folders}>:-I$<JOIN:${folders},$<SEMICOLON>-I>>"
    "$<$<BOOL:${macros}>:-D$<JOIN:${macros},$<SEMICOLON>-D>>"
    --witness-dir "${CMAKE_CURRENT_BINARY_DIR}/warpvet-witnesses"
    ${arg_OPTIONS})
  add_custom_target(${target}-prove COMMAND ${command}
    WORKING_DIRECTORY "${source_dir}" COMMAND_EXPAND_LISTS VERBATIM USES_TERMINAL)
  add_test(NAME ${target}-prove COMMAND ${command}
    WORKING_DIRECTORY "${source_dir}" COMMAND_EXPAND_LISTS)
endfunction()

# warpvet_run(NAME name [OPTIONS flag...] COMMAND program-or-target [argument...])
#
# Runs a program with every check on.
function(warpvet_run)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME" "OPTIONS;COMMAND")
  if(NOT arg_NAME OR NOT arg_COMMAND OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: warpvet_run(NAME name [OPTIONS flag...] COMMAND program...)")
  endif()
  list(POP_FRONT arg_COMMAND program)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  add_test(NAME ${arg_NAME}
    COMMAND "${WARPVET_EXECUTABLE}" run ${arg_OPTIONS} "${program}" ${arg_COMMAND})
endfunction()

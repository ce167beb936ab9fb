  # The allocator goes into programs, where it is installed, and never into libraries.
  execute_process(COMMAND ${driver} -shared -l${peak_malloc} -o /dev/null RESULT_VARIABLE lacks ERROR_QUIET)
  if(peak_malloc AND (lacks OR CMAKE_EXE_LINKER_FLAGS MATCHES "-static(-pie)?( |$)"))
    message(WARNING "peak: lib${peak_malloc} cannot be linked here; building without it")
  elseif(peak_malloc)
    set(program "$<AND:${on},$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>")
    set_property(TARGET ${targets} APPEND PROPERTY LINK_OPTIONS "$<${program}:{{link}}>")
  endif()

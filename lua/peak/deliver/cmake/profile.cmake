  # The macro changes with the profile, so that a new one rebuilds.
  set(profile "${CMAKE_CURRENT_LIST_DIR}/{{folder}}")
  get_filename_component(build "${CMAKE_CURRENT_BINARY_DIR}" REALPATH)
  if(NOT EXISTS "${profile}/sources.txt")
    message(WARNING "peak: {{folder}} is missing, so the build has no profile; commit that folder")
  elseif(peak_profile)
{{use}}
  endif()

  set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS "$<${compiles}:SHELL:${flags}>")

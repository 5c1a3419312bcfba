add_library(cable MODULE cable.cpp)
target_link_libraries(cable PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(test_examples cable)
target_compile_definitions(test_examples PRIVATE PROBEDYN_CABLE="$<TARGET_FILE:cable>")

find_path(PROBEDYN_ARDUINO_CORE Stream.cpp PATHS /usr/share/arduino/hardware/arduino/avr/cores/arduino)
if(NOT PROBEDYN_ARDUINO_CORE)
  return()
endif()

# An AVR's long has 32 bits, and it is their overflow that makes parseFloat misread long numbers.
file(READ ${PROBEDYN_ARDUINO_CORE}/Stream.cpp stream)
string(REPLACE "long value = 0;" "int32_t value = 0;" stream "${stream}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/core/Stream.new "${stream}")
configure_file(${CMAKE_CURRENT_BINARY_DIR}/core/Stream.new core/Stream.inc COPYONLY)
configure_file(${PROBEDYN_ARDUINO_CORE}/Print.cpp core/Print.inc COPYONLY)

add_executable(arduino_board board.cpp)
target_include_directories(arduino_board PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/examples)
target_include_directories(arduino_board SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/core)
# Searched last, because the core has a <new> of its own.
target_compile_options(arduino_board PRIVATE -idirafter ${PROBEDYN_ARDUINO_CORE})
# The parts that need Arduino's String are never called, and are dropped.
target_compile_options(arduino_board PRIVATE -fwrapv -ffunction-sections)
target_link_options(arduino_board PRIVATE LINKER:--gc-sections)
add_dependencies(test_examples arduino_board)
target_compile_definitions(test_examples PRIVATE PROBEDYN_ARDUINO_BOARD="$<TARGET_FILE:arduino_board>")

# Leaves only Muster's own names global in OBJECT, as exports.map does for a shared library. So the copies of other
# libraries in it cannot clash with a program's.

cmake_policy(VERSION 3.25)

execute_process(COMMAND ${NM} --defined-only --portability ${OBJECT} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
# objcopy makes a "unique" symbol local only once it is weak.
string(REGEX MATCHALL "[^\n ]+ u " unique "${symbols}")
string(REPLACE " u " "\n" unique ${unique})
file(WRITE ${OBJECT}.unique "${unique}")
execute_process(COMMAND ${OBJCOPY} --weaken-symbols=${OBJECT}.unique ${OBJECT} COMMAND_ERROR_IS_FATAL ANY)

file(READ ${CMAKE_CURRENT_LIST_DIR}/exports.map map)
string(REGEX REPLACE ".*global:|local:.*|[ \n]" "" exported "${map}")
list(REMOVE_ITEM exported "")
list(TRANSFORM exported PREPEND --keep-global-symbol=)
execute_process(COMMAND ${OBJCOPY} --strip-debug --localize-hidden --wildcard ${exported} ${OBJECT} COMMAND_ERROR_IS_FATAL ANY)

# The image library has copies of a few of the public functions of the object CORE.
if(NOT OBJECT STREQUAL CORE)
  execute_process(COMMAND ${NM} --defined-only --extern-only --just-symbols ${CORE} OUTPUT_FILE ${OBJECT}.copies
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${OBJCOPY} --localize-symbols=${OBJECT}.copies ${OBJECT} COMMAND_ERROR_IS_FATAL ANY)
endif()

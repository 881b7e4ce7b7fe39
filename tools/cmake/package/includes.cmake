# Follows the project's #include lines, for scripts that set ROOT to the top of the source tree.

# direct_includes(result files...) gives the project's headers that the files include.
function(direct_includes result)
  set(found "")
  foreach(file IN LISTS ARGN)
    file(STRINGS ${ROOT}/${file} lines REGEX "^#include \"sinter/")
    list(TRANSFORM lines REPLACE "^#include \"sinter/([^\"]+)\".*" "\\1")
    list(APPEND found ${lines})
  endforeach()
  list(REMOVE_DUPLICATES found)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# include_closure(result headers...) gives the headers and all that they include, directly or not.
function(include_closure result)
  set(all "")
  set(fresh ${ARGN})
  while(fresh)
    list(APPEND all ${fresh})
    direct_includes(fresh ${fresh})
    list(REMOVE_ITEM fresh ${all})
  endwhile()
  set(${result} ${all} PARENT_SCOPE)
endfunction()

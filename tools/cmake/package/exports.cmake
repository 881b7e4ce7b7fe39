# Writes the shared libraries' version scripts, sinter.map and runtime.map, so that each exports what the installed
# headers declare and nothing else: no LLVM, no fmt, and no template of the standard library.
#
#   cmake -DROOT=SOURCE_TREE -DVERSION=0.1.0 -DFOLDER=OUTPUT -P exports.cmake
#
# It relies on the project's formatting, in which a declaration at namespace scope starts in the first column.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/headers.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/includes.cmake)

set(identifier "[A-Za-z_][A-Za-z0-9_]*")

# `sinter::nn` -> `6sinter2nn`
function(mangle result name)
  string(REGEX MATCHALL ${identifier} parts "${name}")
  set(mangled "")
  foreach(part IN LISTS parts)
    string(LENGTH ${part} length)
    string(APPEND mangled ${length}${part})
  endforeach()
  set(${result} ${mangled} PARENT_SCOPE)
endfunction()

# Gives patterns that match the symbols of the classes and functions that a C++ header declares.
function(declared_in result header)
  file(READ ${ROOT}/${header} text)
  # These characters mean something in a CMake list.
  string(REGEX REPLACE "[][;]" " " text "${text}")
  # A namespace of one line holds a forward declaration, and has no closing comment.
  string(REGEX REPLACE "\nnamespace [a-z_:]+ {\n[^\n]*\n}\n" "\n" text "${text}")
  string(REGEX MATCHALL "\n([A-Za-z}]|  friend |  no[a-z]+   )[^\n]*" lines "${text}")
  set(scopes "")
  set(patterns "")
  foreach(line IN LISTS lines)
    if(line MATCHES "^\nnamespace ([a-z_:]+) {")
      list(APPEND scopes ${CMAKE_MATCH_1})
    elseif(line MATCHES "^\n}  // namespace")
      list(POP_BACK scopes)
    elseif(line MATCHES "^\n(class|struct) (  nodiscard   )?(${identifier})( final)? [:{]")
      mangle(name "${scopes}::${CMAKE_MATCH_3}")
      list(APPEND patterns "_ZN${name}*" "_ZNK${name}*" "_ZN[RO]${name}*" "_ZT[VIS]N${name}*")
    elseif(line MATCHES "^\n(using|static_assert|inline|constexpr) ")
      continue()
    elseif(line MATCHES "^\n(  friend |[A-Za-z])[^(]*operator[^a-z_]")
      # An operator's code is in lower case, and any other name starts with its length.
      mangle(name "${scopes}")
      list(APPEND patterns "_ZN${name}[a-z]*")
    elseif(line MATCHES "^\n(  friend |  nodiscard   |  noreturn   )?([A-Za-z][^(]*[ *&])?(${identifier})\\(")
      mangle(name "${scopes}::${CMAKE_MATCH_3}")
      list(APPEND patterns "_ZN${name}[BE]*")
    endif()
  endforeach()
  if(scopes)
    message(FATAL_ERROR "${header} does not close the namespace ${scopes} with `}  // namespace`")
  endif()
  set(${result} ${patterns} PARENT_SCOPE)
endfunction()

# Gives the text of a version node's `global` section for the headers.
function(globals_of result)
  set(all "")
  foreach(header IN LISTS ARGN)
    if(header MATCHES "\\.h$")
      list(APPEND all "sinter_*")
    else()
      declared_in(patterns ${header})
      list(APPEND all ${patterns})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES all)
  list(JOIN all ";\n    " text)
  set(${result} "  global:\n    ${text};\n" PARENT_SCOPE)
endfunction()

set(in_runtime "^(runtime|graph/types)/")
set(installed ${sinter_public_headers} ${sinter_included_headers})
set(runtime_headers ${installed})
list(FILTER runtime_headers INCLUDE REGEX ${in_runtime})

# The compiler builds the programs that the runtime runs, and a process must hold one runtime and not two. So the
# runtime also exports the internals that the compiler includes, under a version that only the same release asks for.
file(GLOB_RECURSE compiler_files RELATIVE ${ROOT} ${ROOT}/graph/*pp ${ROOT}/passes/*pp ${ROOT}/codegen/*pp
     ${ROOT}/modules/*pp)
list(FILTER compiler_files EXCLUDE REGEX ${in_runtime})
direct_includes(shared_headers ${compiler_files})
list(FILTER shared_headers INCLUDE REGEX ${in_runtime})
include_closure(shared_headers ${shared_headers})
list(REMOVE_ITEM shared_headers ${installed})

string(REGEX MATCH "^[0-9]+\\.[0-9]+" series ${VERSION})
globals_of(all_public ${installed})
globals_of(runtime_public ${runtime_headers})
globals_of(runtime_private ${shared_headers})
set(hide_the_rest "  local:\n    *;\n")

# Where two patterns match a symbol, the later decides. A file that would not change is left alone.
file(CONFIGURE OUTPUT ${FOLDER}/sinter.map CONTENT "SINTER_${series} {\n${all_public}${hide_the_rest}};\n")
file(CONFIGURE OUTPUT ${FOLDER}/runtime.map CONTENT
     "SINTER_PRIVATE_${VERSION} {\n${runtime_private}};\nSINTER_${series} {\n${runtime_public}${hide_the_rest}};\n")

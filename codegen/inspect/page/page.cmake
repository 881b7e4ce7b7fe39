# Adds the inspection page to sinter_codegen. The scripts become one, in this order, and share its scope.
set(page_styles style/theme.css style/frame.css style/graph.css style/panels.css)
set(page_scripts
    script/dom.js
    script/format.js
    script/model/stages.js
    script/model/kernels.js
    script/model/cards.js
    script/model/repeats.js
    script/graph/scene.js
    script/graph/ranks.js
    script/graph/ordering.js
    script/graph/alignment.js
    script/graph/layout.js
    script/graph/drawing.js
    script/graph/viewport.js
    script/graph/minimap.js
    script/graph/graph_view.js
    script/panels/parts.js
    script/panels/pass_list.js
    script/panels/search.js
    script/panels/code.js
    script/panels/details.js
    script/panels/kernel_table.js
    script/panels/arena_chart.js
    script/keys.js
    script/app.js)

set(page_files embed.cmake page.html ${page_styles} ${page_scripts})
list(TRANSFORM page_files PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
set(page_source ${CMAKE_CURRENT_BINARY_DIR}/page_sources.cpp)
add_custom_command(
  OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} "-DSTYLES=${page_styles}" "-DSCRIPTS=${page_scripts}" -DOUTPUT=${page_source}
          -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  DEPENDS ${page_files}
  COMMENT "Embedding the inspection page"
  VERBATIM)
target_sources(sinter_codegen PRIVATE ${CMAKE_CURRENT_LIST_DIR}/page.cpp ${page_source})

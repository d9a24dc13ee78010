# find_package({{ name }}) defines the target {{ name }}::{{ name }}, wherever this folder is moved.
if(NOT TARGET {{ name }}::{{ name }})
  get_filename_component(_prefix_{{ name }} "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library({{ name }}::{{ name }} SHARED IMPORTED)
  set_target_properties({{ name }}::{{ name }} PROPERTIES
    IMPORTED_LOCATION "${_prefix_{{ name }}}/lib/lib{{ name }}.so"
    IMPORTED_SONAME "lib{{ name }}.so"
{%- if has_header %}
    INTERFACE_INCLUDE_DIRECTORIES "${_prefix_{{ name }}}/include"
{%- endif %})
  unset(_prefix_{{ name }})
endif()

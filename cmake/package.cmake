# <build>/kvet mirrors the installed Python package, so that a build runs in place:
#   *.py   the adapters        bin/   the kvet program
#   lib/   the CUDA runtime    share/ sources and headers that are compiled on first use
set(KVET_PACKAGE_DIR ${PROJECT_BINARY_DIR}/kvet)
file(MAKE_DIRECTORY ${KVET_PACKAGE_DIR}/share)

file(GLOB python_entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/kvet
     ${PROJECT_SOURCE_DIR}/python/kvet/*)
foreach(entry ${python_entries})
  if(NOT entry STREQUAL "__pycache__")
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/kvet/${entry} ${KVET_PACKAGE_DIR}/${entry} SYMBOLIC)
  endif()
endforeach()

# kvet_package_target(target bin|lib[/subfolder]) ships a program or a shared library.
function(kvet_package_target target folder)
  file(RELATIVE_PATH to_lib /${folder} /lib)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${KVET_PACKAGE_DIR}/${folder}
    LIBRARY_OUTPUT_DIRECTORY ${KVET_PACKAGE_DIR}/${folder}
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN/${to_lib}")
  install(TARGETS ${target} DESTINATION kvet/${folder})
endfunction()

# kvet_package_share(source share_path) ships a file or a folder as share/<share_path>.
function(kvet_package_share source share_path)
  get_filename_component(source ${source} ABSOLUTE)
  get_filename_component(parent ${share_path} DIRECTORY)
  file(MAKE_DIRECTORY ${KVET_PACKAGE_DIR}/share/${parent})
  file(CREATE_LINK ${source} ${KVET_PACKAGE_DIR}/share/${share_path} SYMBOLIC)
  if(IS_DIRECTORY ${source})
    install(DIRECTORY ${source}/ DESTINATION kvet/share/${share_path})
  else()
    install(FILES ${source} DESTINATION kvet/share/${parent})
  endif()
endfunction()

# kvet_package_dependency(imported_target) copies a system library into the wheel, under its soname.
function(kvet_package_dependency target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    get_target_property(location ${target} LOCATION)
    file(REAL_PATH ${location} location)
    install(FILES ${location} DESTINATION kvet/lib RENAME $<TARGET_SONAME_FILE_NAME:${target}>)
  endif()
endfunction()

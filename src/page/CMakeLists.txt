# Static, so that the wheel needs nothing more.
find_library(KVET_ZLIB libz.a REQUIRED)

kvet_component(page SOURCES audit_page.cpp document.cpp pages.cpp
               LINKS kvet_audit kvet_campaign ${KVET_ZLIB})
target_compile_options(kvet_page PRIVATE -O0)
kvet_package_share(assets page)

kvet_system_library(sqlite3 libsqlite3.so.0)

kvet_component(store SOURCES database.cpp folder_store.cpp LINKS kvet_support kvet::sqlite3)

kvet_component(gpu SOURCES card.cpp card_lock.cpp clock_lock.cpp driver.cpp library.cpp monitor.cpp
               LINKS kvet_support ${CMAKE_DL_LIBS})

kvet_component(timeline SOURCES timeline.cpp LINKS nlohmann_json::nlohmann_json)

add_library(kvet_stopwatch SHARED activity_trace.cpp stopwatch.cpp)
target_link_libraries(kvet_stopwatch PRIVATE kvet_gpu kvet_timeline)
kvet_package_target(kvet_stopwatch lib)

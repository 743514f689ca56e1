# Apart from the rest, since it visits every instruction of every launch.
kvet_component(campaign_groups SOURCES groups.cpp LINKS kvet_fault)

kvet_component(campaign
  SOURCES analysis.cpp campaign.cpp comparison.cpp csv.cpp folder.cpp json.cpp loop.cpp
          metrics.cpp plot.cpp quantities.cpp statistics.cpp store.cpp story.cpp text.cpp wording.cpp
  LINKS kvet_campaign_groups kvet_profile kvet_store)
target_compile_options(kvet_campaign PRIVATE -O0)

target_link_libraries(kvet_inject INTERFACE kvet_campaign)

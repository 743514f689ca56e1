kvet_component(judge
  SOURCES bundle.cpp judge.cpp operator_class.cpp outcome.cpp settings.cpp
  LINKS kvet_bench kvet_cluster kvet_profile)
target_compile_options(kvet_judge PRIVATE -O0)

file(GLOB sources CONFIGURE_DEPENDS sources/*.cpp)
kvet_component(audit
  SOURCES ${sources} audit.cpp comparison.cpp eval_results.cpp exports.cpp queue.cpp store.cpp tally.cpp text.cpp
  LINKS kvet_judge kvet_store)
target_compile_options(kvet_audit PRIVATE -O0)

kvet_component(report SOURCES json.cpp progress.cpp style.cpp terminal.cpp LINKS kvet_verify)

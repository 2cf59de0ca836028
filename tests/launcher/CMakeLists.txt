ranksweep_add_unit_test(launcher_test
  SOURCES blame_test.cpp hosts_test.cpp launches_test.cpp relaunch_test.cpp resume_test.cpp
    spread_test.cpp
  LIBRARIES ranksweep_launcher
  LABELS unit)

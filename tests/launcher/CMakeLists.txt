ranksweep_add_unit_test(launcher_test
  SOURCES diagnosis_test.cpp hosts_test.cpp launches_test.cpp sweep_test.cpp
  LIBRARIES ranksweep_launcher
  LABELS ranks)

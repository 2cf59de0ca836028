ranksweep_add_unit_test(report_tests
  SOURCES change_test.cpp diagnose_test.cpp document_test.cpp fleet_test.cpp
          nccl_figures_test.cpp
          pairing_test.cpp readers_test.cpp search_test.cpp table_test.cpp verdict_test.cpp
  LIBRARIES ranksweep_analysis
  LABELS unit
  APART PlantedClusters PlantedFleets Simulation)
target_compile_definitions(report_tests PRIVATE SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")

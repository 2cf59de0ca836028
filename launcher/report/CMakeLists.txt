ranksweep_add_library(report
  SOURCES banner.cpp columns.cpp csv.cpp display.cpp formats.cpp google_benchmark.cpp markdown.cpp
          nccl_tests.cpp notes.cpp sections.cpp table.cpp winners.cpp
  LIBRARIES ranksweep_core)

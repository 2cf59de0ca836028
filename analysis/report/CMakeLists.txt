ranksweep_add_library(report
  SOURCES columns.cpp csv.cpp display.cpp formats.cpp
          google_benchmark.cpp markdown.cpp metadata.cpp
          nccl_table.cpp nccl_tests.cpp notes.cpp sections.cpp table.cpp
          terminal_layout.cpp terminal_report.cpp winners.cpp
          html/bars.cpp html/chart.cpp html/heat_map.cpp html/page.cpp
          html/plots.cpp html/report.cpp html/scale.cpp
          html/style.cpp
  LIBRARIES ranksweep_core)

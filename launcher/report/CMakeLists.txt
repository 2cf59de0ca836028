ranksweep_add_library(report
  SOURCES columns.cpp csv.cpp display.cpp facts.cpp formats.cpp google_benchmark.cpp markdown.cpp
          nccl_tests.cpp notes.cpp sections.cpp sheet.cpp table.cpp winners.cpp
          html/chart.cpp html/heat_map.cpp html/page.cpp html/plots.cpp html/report.cpp
          html/scale.cpp html/style.cpp
  LIBRARIES ranksweep_core)

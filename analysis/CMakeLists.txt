ranksweep_add_library(report
  SOURCES text.cpp report/columns.cpp report/csv.cpp report/display.cpp report/formats.cpp
          report/google_benchmark.cpp report/markdown.cpp report/nccl_table.cpp report/notes.cpp
          report/results_document.cpp report/terminal.cpp report/terminal_report.cpp
          report/winners.cpp report/html/chart.cpp report/html/heat_map.cpp report/html/page.cpp
          report/html/results_charts.cpp
  LIBRARIES ranksweep_core)

ranksweep_add_library(analysis
  SOURCES input/identify.cpp input/input.cpp input/json_input.cpp input/log_import.cpp
          input/log_table.cpp input/nccl_json.cpp input/nccl_log.cpp input/nccl_row.cpp
          input/osu_log.cpp input/run_context.cpp input/source.cpp compare/caveats.cpp
          compare/change.cpp compare/comparison.cpp
          compare/comparison_document.cpp compare/comparison_file.cpp compare/verdicts.cpp
          tune/bands.cpp tune/exports.cpp tune/functions.cpp tune/nccl_plugin.cpp
          tune/open_mpi_rules.cpp tune/rules.cpp tune/search.cpp tune/timing_table.cpp
          tune/tuning.cpp tune/tuning_document.cpp
          diagnose/baseline.cpp diagnose/diagnosis.cpp diagnose/diagnosis_document.cpp
          diagnose/diagnosis_figures.cpp diagnose/diagnosis_file.cpp diagnose/evidence.cpp
          diagnose/exclusion.cpp diagnose/expectations.cpp diagnose/host_causes.cpp
          diagnose/host_map.cpp diagnose/islands.cpp diagnose/levels.cpp diagnose/link_causes.cpp
          diagnose/host_verdicts.cpp diagnose/missing_gpus.cpp diagnose/position_causes.cpp
          diagnose/observation.cpp diagnose/prometheus.cpp diagnose/published.cpp
          diagnose/rounds.cpp diagnose/setting_causes.cpp diagnose/survey.cpp
  LIBRARIES ranksweep_report ZLIB::ZLIB)

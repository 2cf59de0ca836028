add_subdirectory(report)

ranksweep_add_library(analysis
  SOURCES input/document.cpp input/identify.cpp input/input.cpp input/json_input.cpp
          input/line_cleaner.cpp input/log_import.cpp input/log_table.cpp input/nccl_json.cpp
          input/nccl_log.cpp input/nccl_preamble.cpp input/nccl_row.cpp input/osu_log.cpp
          input/rccl_json.cpp input/source.cpp input/timing_json.cpp
          compare/caveats.cpp compare/change.cpp compare/comparison.cpp compare/comparison_html.cpp
          compare/comparison_output.cpp compare/comparison_tables.cpp compare/differences.cpp
          compare/unpaired.cpp compare/verdicts.cpp
          tune/bands.cpp tune/exports.cpp tune/functions.cpp tune/identifiers.cpp
          tune/nccl_plugin.cpp tune/open_mpi_rules.cpp tune/scoreboard.cpp tune/search.cpp
          tune/tuning.cpp tune/tuning_report.cpp
          diagnose/causes.cpp diagnose/diagnosis.cpp diagnose/diagnosis_html.cpp
          diagnose/diagnosis_output.cpp diagnose/exclusion.cpp diagnose/islands.cpp
          diagnose/observation.cpp diagnose/published.cpp diagnose/rounds.cpp diagnose/sites.cpp
          diagnose/suspects.cpp
  LIBRARIES ranksweep_report ZLIB::ZLIB)

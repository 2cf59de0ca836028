add_subdirectory(report)

ranksweep_add_library(analysis
  SOURCES input/identify.cpp input/input.cpp input/json_input.cpp input/line_cleaner.cpp
          input/log_import.cpp input/log_table.cpp input/nccl_json.cpp input/nccl_log.cpp input/nccl_preamble.cpp
          input/nccl_row.cpp input/osu_log.cpp input/source.cpp input/timing_json.cpp
          compare/change.cpp compare/comparison.cpp compare/comparison_html.cpp
          compare/comparison_output.cpp compare/comparison_tables.cpp compare/differences.cpp
          compare/caveats.cpp compare/verdicts.cpp
  LIBRARIES ranksweep_report ZLIB::ZLIB)

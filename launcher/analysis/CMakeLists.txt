ranksweep_add_library(analysis
  SOURCES input/identify.cpp input/input.cpp input/json_input.cpp input/log_import.cpp
          input/log_table.cpp input/nccl_json.cpp input/nccl_log.cpp input/nccl_preamble.cpp
          input/nccl_row.cpp input/osu_log.cpp input/source.cpp input/timing_json.cpp
          actions.cpp alternate.cpp change.cpp commands.cpp comparison.cpp comparison_html.cpp
          comparison_output.cpp comparison_sheets.cpp differences.cpp verdicts.cpp
  LIBRARIES ranksweep_report $<BUILD_INTERFACE:CLI11::CLI11>)

add_subdirectory(report)
add_subdirectory(analysis)

ranksweep_add_library(launcher
  SOURCES console.cpp doctor.cpp list.cpp run.cpp
          cli/command_line.cpp cli/nccl_tests_flags.cpp cli/run_flags.cpp cli/selection_flags.cpp
          jobs/cluster.cpp jobs/diagnosis.cpp jobs/enclosing_job.cpp jobs/guardian.cpp
          jobs/hosts.cpp jobs/interruption.cpp jobs/starter.cpp jobs/supervisor.cpp
          sweep/ledger.cpp sweep/plan.cpp sweep/precompile.cpp sweep/result_store.cpp
          sweep/sweep.cpp
  LIBRARIES ranksweep_worker ranksweep_analysis)
target_compile_definitions(ranksweep_launcher PRIVATE RANKSWEEP_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and parses one command line.
set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

ranksweep_add_library(main SOURCES default_main.cpp LIBRARIES ranksweep_launcher)

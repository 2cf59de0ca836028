ranksweep_add_library(launcher
  SOURCES compare.cpp doctor.cpp list.cpp report.cpp run.cpp ab/ab.cpp cli/ab_flags.cpp
          cli/diagnose_flags.cpp cli/flag.cpp cli/nccl_tests_flags.cpp cli/perf_flags.cpp
          cli/run_flags.cpp cli/selection_flags.cpp cli/settings.cpp cli/tune_flags.cpp
          diagnose/diagnose.cpp diagnose/group_tests.cpp diagnose/live.cpp jobs/blame.cpp
          jobs/child_sweeps.cpp jobs/cluster.cpp jobs/enclosing_job.cpp jobs/guardian.cpp
          jobs/hosts.cpp jobs/in_process.cpp jobs/job_output.cpp jobs/mpi_launcher.cpp
          jobs/supervisor.cpp jobs/watchdog.cpp output/checkpoint.cpp
          output/command_files.cpp output/console.cpp output/result_store.cpp perf/perf_run.cpp
          perf/perf_table.cpp sweep/bandwidth_check.cpp sweep/launch_loop.cpp sweep/mpi_settings.cpp
          sweep/plan.cpp sweep/precompile.cpp sweep/result_collector.cpp sweep/spec.cpp
          sweep/sweep.cpp sweep/variants.cpp tune/problems.cpp tune/tune.cpp
          cli/examples.cpp cli/analysis_commands.cpp cli/command_line.cpp cli/completion.cpp
  LIBRARIES ranksweep_worker ranksweep_analysis $<BUILD_INTERFACE:CLI11::CLI11>)
target_compile_definitions(ranksweep_launcher PRIVATE RANKSWEEP_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and parses one command line.
set_source_files_properties(cli/analysis_commands.cpp cli/command_line.cpp cli/completion.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

ranksweep_add_library(main SOURCES default_main.cpp LIBRARIES ranksweep_launcher)

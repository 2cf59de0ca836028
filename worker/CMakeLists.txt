ranksweep_add_library(worker
  SOURCES case_run.cpp checker.cpp contender.cpp host_probes.cpp inputs.cpp layout.cpp
          observations.cpp sampling.cpp setup.cpp slot.cpp step.cpp timer.cpp
          messages.cpp placement.cpp pool.cpp rank.cpp rank_state.cpp registry.cpp vote.cpp
          worker.cpp
  CUDA_SOURCES cuda/cuda_probes.cpp cuda/cupti.cpp cuda/nvml.cpp
  HOST_ONLY_SOURCES no_cuda.cpp
  LIBRARIES ranksweep_collectives)

ranksweep_add_library(worker
  SOURCES protocol/accuracy.cpp protocol/case_run.cpp protocol/checker.cpp protocol/guards.cpp
          protocol/inspector.cpp protocol/observations.cpp
          protocol/sampling.cpp protocol/timer.cpp protocol/variant_run.cpp protocol/vote.cpp
          api/declarations.cpp api/inputs.cpp api/registry.cpp api/setup.cpp api/step.cpp
          resources/host_monitor.cpp resources/layout.cpp resources/placement.cpp
          resources/pool.cpp resources/rank.cpp resources/slot.cpp
          messages/messages.cpp messages/rank_state.cpp worker.cpp
  CUDA_SOURCES resources/cuda/cuda_monitor.cpp resources/cuda/cupti.cpp resources/cuda/nvml.cpp
  HOST_ONLY_SOURCES resources/no_cuda.cpp
  LIBRARIES ranksweep_collectives)

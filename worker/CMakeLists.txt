ranksweep_add_library(worker
  SOURCES api/declarations.cpp api/inputs.cpp api/recorded_variant.cpp
          api/registry.cpp api/setup.cpp api/step.cpp resources/groups.cpp
          resources/host_monitor.cpp resources/layout.cpp resources/placement.cpp resources/pool.cpp
          resources/rank.cpp resources/slot.cpp resources/variant_resources.cpp protocol/kinds.cpp
          protocol/case_run.cpp protocol/checker.cpp protocol/inspector.cpp
          protocol/observations.cpp protocol/sampling.cpp protocol/timer.cpp
          protocol/matching.cpp protocol/callable_run.cpp protocol/recorded_run.cpp
          protocol/scorecard.cpp protocol/variant_run.cpp protocol/vote.cpp protocol/nccl_tests.cpp
          protocol/nccl_conditions.cpp messages/frames.cpp messages/messages.cpp
          messages/rank_link.cpp messages/rank_state.cpp kernel_delivery.cpp worker.cpp
  CUDA_SOURCES resources/cuda/cuda_monitor.cpp
  HOST_ONLY_SOURCES resources/no_cuda.cpp
  LIBRARIES ranksweep_collectives)

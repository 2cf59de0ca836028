ranksweep_add_library(collectives
  SOURCES control.cpp exchange_control.cpp mpi_bootstrap.cpp mpi_control.cpp torchrun_bootstrap.cpp
          host/mpi_algorithm.cpp host/mpi_library.cpp host/shared_window.cpp
  CUDA_SOURCES cuda/cuda_ipc.cpp cuda/nccl_communicator.cpp cuda/nccl_library.cpp cuda/nccl_log.cpp
  HOST_ONLY_SOURCES no_cuda.cpp
  LIBRARIES ranksweep_kernels)
target_link_libraries(ranksweep_collectives PRIVATE MPI::MPI_CXX)

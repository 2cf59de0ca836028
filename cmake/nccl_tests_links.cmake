# Fills a folder with the names of nccl-tests' programs, as links to `executable`.
function(ranksweep_link_nccl_tests folder executable)
  file(MAKE_DIRECTORY ${folder})
  foreach(name all_reduce all_gather reduce_scatter broadcast reduce alltoall alltoallv gather
               scatter sendrecv hypercube)
    file(CREATE_LINK ${executable} ${folder}/${name}_perf SYMBOLIC)
    file(CREATE_LINK ${executable} ${folder}/${name}_perf_mpi SYMBOLIC)
  endforeach()
  # Some scripts take the path of nccl-tests' checkout, and add build/ themselves.
  file(CREATE_LINK . ${folder}/build SYMBOLIC)
endfunction()

// The collectives that have only the library's variant.
#include "collective_case.hpp"

namespace builtin {
namespace {

using rs::Collective;

const rs::Benchmark library_collectives[]{
    register_collective(Collective::all_gather, "every rank gets each rank's block"),
    register_collective(Collective::reduce_scatter, "each rank gets its block of the reduction"),
    register_collective(Collective::broadcast, "every rank gets the root's input"),
    register_collective(Collective::reduce, "the root gets the reduction of all inputs"),
    register_collective(Collective::alltoall, "each rank sends a block to each rank"),
    register_collective(Collective::gather, "the root gets each rank's block"),
    register_collective(Collective::scatter, "each rank gets its block of the root's input"),
    register_collective(Collective::sendrecv, "each rank sends its input to the next, in a ring")};

}  // namespace
}  // namespace builtin

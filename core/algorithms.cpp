#include "core/algorithms.hpp"

#include <algorithm>
#include <set>

#include "core/text.hpp"

namespace ranksweep {
namespace {

std::vector<std::string> rings_and(std::vector<std::string> others) {
  others.insert(others.begin(), {"ring/ll", "ring/ll128", "ring/simple"});
  return others;
}

}  // namespace

int AlgorithmMenu::number_of(std::string_view algorithm) const {
  const auto found = std::ranges::find(algorithms, algorithm);
  return found == algorithms.end() ? 0 : static_cast<int>(found - algorithms.begin()) + 1;
}

const std::vector<AlgorithmMenu>& algorithm_menus(Backend backend) {
  using enum Collective;
  static const std::vector<std::string> in_blocks =
      rings_and({"pat/simple", "nvls/simple", "collnet_direct/simple"});
  static const std::vector<AlgorithmMenu> nccl{
      {all_reduce, "allreduce",
       rings_and({"tree/ll", "tree/ll128", "tree/simple", "nvls/simple", "nvls_tree/simple",
                  "collnet_direct/simple", "collnet_chain/simple"})},
      {all_gather, "allgather", in_blocks},
      {reduce_scatter, "reducescatter", in_blocks},
      {broadcast, "broadcast", rings_and({})},
      {reduce, "reduce", rings_and({})}};
  // Those that 4.1 and 5 share, but for `two_proc`, which fails on more ranks.
  static const std::vector<AlgorithmMenu> mpi{
      {all_gather, "allgather", split("linear bruck recursive_doubling ring neighbor", ' '), 0},
      {all_reduce, "allreduce",
       split("basic_linear nonoverlapping recursive_doubling ring segmented_ring rabenseifner",
             ' '),
       2},
      {alltoall, "alltoall", split("linear pairwise modified_bruck linear_sync", ' '), 3},
      {broadcast, "bcast",
       split("basic_linear chain pipeline split_binary_tree binary_tree binomial knomial "
             "scatter_allgather scatter_allgather_ring",
             ' '),
       7},
      {gather, "gather", split("basic_linear binomial linear_sync", ' '), 9},
      {reduce, "reduce",
       split("linear chain pipeline binary binomial in_order_binary rabenseifner", ' '), 11},
      {reduce_scatter, "reduce_scatter_block",
       split("basic_linear recursive_doubling recursive_halving butterfly", ' '), 13},
      {scatter, "scatter", split("basic_linear binomial linear_nb", ' '), 15}};
  return backend == Backend::cuda ? nccl : mpi;
}

const AlgorithmMenu* find_menu(Backend backend, Collective collective) {
  const std::vector<AlgorithmMenu>& menus = algorithm_menus(backend);
  const auto found = std::ranges::find(menus, collective, &AlgorithmMenu::collective);
  return found == menus.end() ? nullptr : &*found;
}

std::string parse_algorithm(Backend backend, std::string_view text) {
  std::set<std::string_view> known;
  for (const AlgorithmMenu& menu : algorithm_menus(backend)) {
    for (const std::string_view name : menu.algorithms)
      known.insert({name, name.substr(0, name.find('/'))});
  }
  const std::vector<std::string_view> names(known.begin(), known.end());
  const char* what = backend == Backend::cuda ? "NCCL algorithm" : "Open MPI algorithm";
  return std::string(names[index_of_name(what, text, names)]);
}

}  // namespace ranksweep

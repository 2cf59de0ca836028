// The two exchanges around a layer of experts that are spread over the ranks.
#include <algorithm>

#include "check_sizes.hpp"
#include "collective_case.hpp"
#include "moe_routing.hpp"

namespace builtin {
namespace {

/// Every rank draws the routing of all, in memory that the worker does not budget.
constexpr double max_routed_rows = 1 << 24;
/// What a seeded element costs a check, in multiply-adds.
constexpr double seeded_element_cost = 8;

bool dispatches(const rs::Case& what) { return what.param<std::string>("phase") == "dispatch"; }

rs::KernelChoice moe_kernel(const char* source, const char* dispatch, const char* combine) {
  return [=](const rs::Case& what) -> rs::KernelSpec {
    return {source,
            dispatches(what) ? dispatch : combine,
            {{"DTYPE", what.param<rs::DataType>("dtype")},
             {"HIDDEN", what.param<int>("hidden")},
             {"TOP_K", what.param<int>("top_k")}}};
  };
}

const rs::KernelChoice staging_kernel = moe_kernel("moe", "pack_tokens", "sum_staged");
const rs::KernelChoice pulling_kernel = moe_kernel("moe", "pull_tokens", "sum_pulled");
const rs::KernelChoice check_moe_kernel =
    moe_kernel("check_moe", "check_dispatch", "check_combine");

rs::Buffer row_table(rs::Setup& setup, std::span<const RowAt> rows) {
  std::vector<int> numbers;
  for (const auto& [rank, row] : rows) numbers.insert(numbers.end(), {rank, row});
  return setup.persistent(numbers);
}

/// What both variants share: the routing, the buffers at either end, and their check.
struct ExpertLayer {
  explicit ExpertLayer(rs::Setup& setup)
      : routing(setup),
        rank(setup.rank()),
        ranks(setup.world_size()),
        count(setup.param<std::size_t>("tokens")),
        hidden(setup.param<std::size_t>("hidden")),
        top_k(setup.param<std::size_t>("top_k")),
        type(setup.param<rs::DataType>("dtype")),
        input(setup.input(type, {dispatches(setup) ? count : routing.rows(rank), hidden})),
        output(setup.output(type, {dispatches(setup) ? routing.rows(rank) : count, hidden})),
        weights(setup.input<float>({dispatches(setup) ? 0 : count, top_k})) {
    if (dispatches(setup)) {
      check_dispatch(setup);
    } else {
      check_combine(setup);
    }
  }

  void check_dispatch(rs::Setup& setup) const {
    std::vector<RowAt> origins(routing.rows(rank));
    for (int source = 0; source < ranks; ++source) {
      for (int token = 0; std::cmp_less(token, count); ++token) {
        for (const RowAt& place : routing.places(source, token)) {
          if (place.rank == rank) origins[std::size_t(place.row)] = {source, token};
        }
      }
    }
    setup.check(output,
                [tokens = input, rows = output, table = row_table(setup, origins),
                 check = setup.kernel(check_moe_kernel), stride = sampling_stride(setup, 1)](
                    rs::Step& step, const rs::Inputs& inputs, rs::Buffer mismatches) {
                  step.launch(check, check_grid(rows.count() / stride), inputs.key(tokens), table,
                              rows, rows.count(), stride, inputs.key(rows) % stride, mismatches);
                });
  }

  void check_combine(rs::Setup& setup) const {
    setup.check(output,
                [rows = input, factors = weights, sums = output,
                 table = row_table(setup, routing.places(rank)),
                 check = setup.kernel(check_moe_kernel), stride = sampling_stride(setup, top_k)](
                    rs::Step& step, const rs::Inputs& inputs, rs::Buffer mismatches) {
                  step.launch(check, check_grid(sums.count() / stride), inputs.key(rows), table,
                              factors, sums, sums.count(), stride, inputs.key(sums) % stride,
                              rs::epsilon(sums.type()), mismatches);
                });
  }

  std::size_t sampling_stride(const rs::Case& what, std::size_t terms) const {
    const double elements = static_cast<double>(output.count()) * static_cast<double>(terms);
    return check_stride(what, seeded_element_cost * elements, hidden);
  }

  /// The threads that it takes to load so many rows at once. The kernels take any grid.
  std::size_t threads(std::size_t rows) const {
    return rows * hidden * rs::size_of(type) / cuda_vector_bytes / moe_loads;
  }
  rs::Grid waiting_grid(const rs::Setup& setup, std::size_t rows) const {
    return rs::cover(threads(rows), moe_threads, max_waiting_blocks(setup.sm_count()));
  }

  /// `crossing` is how many rows cross the links of the rank where most do.
  rs::Workload workload(std::function<void(rs::Step&)> run, std::size_t crossing) const {
    std::size_t most_rows = 0;
    for (int other = 0; other < ranks; ++other)
      most_rows = std::max(most_rows, routing.rows(other));
    return {.run = std::move(run),
            .work = {.bytes = most_rows * hidden * rs::size_of(type),
                     .bus_factor = static_cast<double>(crossing) / static_cast<double>(most_rows),
                     .tokens = count * std::size_t(ranks)}};
  }

  Routing routing;
  int rank;
  int ranks;
  std::size_t count;
  std::size_t hidden;
  std::size_t top_k;
  rs::DataType type;
  rs::Buffer input;
  rs::Buffer output;
  rs::Buffer weights;
};

/// One message each way for each peer. Rows that stay on their rank are neither staged nor sent.
rs::Workload moe_by_library(rs::Setup& setup) {
  const ExpertLayer layer(setup);
  const Routing& routing = layer.routing;
  const int rank = layer.rank;
  const rs::Buffer rows = dispatches(setup) ? layer.output : layer.input;
  const auto staged = setup.scratch(
      layer.type, {layer.count * layer.top_k - routing.rows_from(rank, rank), layer.hidden});

  std::vector<rs::Transfer> at_experts;
  std::vector<rs::Transfer> at_tokens;
  // From a row's number on its expert's rank to that in `staged`.
  std::vector<int> shifts(std::size_t(layer.ranks));
  std::size_t first_staged = 0;
  for (int peer = 0; peer < layer.ranks; ++peer) {
    if (peer == rank) continue;
    at_experts.push_back({peer, rows.slice(routing.first_row(rank, peer) * layer.hidden,
                                           routing.rows_from(rank, peer) * layer.hidden)});
    at_tokens.push_back({peer, staged.slice(first_staged * layer.hidden,
                                            routing.rows_from(peer, rank) * layer.hidden)});
    shifts[std::size_t(peer)] = int(first_staged) - int(routing.first_row(peer, rank));
    first_staged += routing.rows_from(peer, rank);
  }
  std::vector<RowAt> places(routing.places(rank).begin(), routing.places(rank).end());
  for (RowAt& place : places) place.row += shifts[std::size_t(place.rank)];

  const auto table = row_table(setup, places);
  const auto kernel = setup.kernel(staging_kernel);
  const std::size_t count = layer.count;
  const auto dispatch = [=, tokens = layer.input,
                         grid = rs::cover(layer.threads(count))](rs::Step& step) {
    step.launch(kernel, grid, tokens, rows, staged, table, count, rank);
    step.exchange(at_tokens, at_experts);
  };
  const auto combine = [=, weights = layer.weights, sums = layer.output,
                        grid = rs::cover(layer.threads(count * layer.top_k))](rs::Step& step) {
    step.exchange(at_experts, at_tokens);
    step.launch(kernel, grid, rows, staged, weights, sums, table, count, rank);
  };
  const std::size_t crossing = routing.most_crossing(Routing::Copies::for_each_expert);
  return dispatches(setup) ? layer.workload(dispatch, crossing) : layer.workload(combine, crossing);
}

/// A token crosses a link once, however many of its experts the rank has.
rs::Workload pull_tokens(rs::Setup& setup, const ExpertLayer& layer) {
  std::vector<RowAt> wanted;
  std::vector<RowAt> places;
  for (int token = 0; std::cmp_less(token, layer.count); ++token) {
    // From all sources in turn, so that the ranks do not crowd at one.
    for (int turn = 0; turn < layer.ranks; ++turn) {
      const int source = (layer.rank + turn) % layer.ranks;
      const std::span<const RowAt> own = layer.routing.places(source, token);
      if (std::ranges::count(own, layer.rank, &RowAt::rank) == 0) continue;
      wanted.push_back({source, token});
      places.insert(places.end(), own.begin(), own.end());
    }
  }
  const auto wanted_table = row_table(setup, wanted);
  const auto places_table = row_table(setup, places);
  const auto barrier = setup.barrier();
  // The same on all ranks, as the barrier needs.
  const rs::Grid grid =
      layer.waiting_grid(setup, layer.count * std::min(layer.top_k, std::size_t(layer.ranks)));
  return layer.workload(
      [=, kernel = setup.kernel(pulling_kernel), tokens = layer.input, rows = layer.output,
       count = wanted.size()](rs::Step& step) {
        step.launch(kernel, grid, rs::peers(tokens), rows, wanted_table, places_table, count,
                    barrier);
      },
      layer.routing.most_crossing(Routing::Copies::for_each_rank));
}

rs::Workload sum_pulled(rs::Setup& setup, const ExpertLayer& layer) {
  const auto table = row_table(setup, layer.routing.places(layer.rank));
  const auto barrier = setup.barrier();
  const rs::Grid grid = layer.waiting_grid(setup, layer.count * layer.top_k);
  return layer.workload(
      [=, kernel = setup.kernel(pulling_kernel), rows = layer.input, weights = layer.weights,
       sums = layer.output, count = layer.count](rs::Step& step) {
        step.launch(kernel, grid, rs::peers(rows), weights, sums, table, count, barrier);
      },
      layer.routing.most_crossing(Routing::Copies::for_each_expert));
}

rs::Workload moe_by_peers(rs::Setup& setup) {
  const ExpertLayer layer(setup);
  return dispatches(setup) ? pull_tokens(setup, layer) : sum_pulled(setup, layer);
}

std::string why_no_moe(const rs::Case& what) {
  const auto hidden = what.param<std::int64_t>("hidden");
  const auto experts = what.param<std::int64_t>("experts");
  const auto top_k = what.param<std::int64_t>("top_k");
  if (hidden % 32 != 0 || hidden > 1 << 20)
    return "hidden must be a multiple of 32, and at most 1M";
  if (experts < what.world_size()) return "each rank needs an expert";
  if (experts > 1 << 16) return "experts must be at most 64K";
  if (top_k > std::min<std::int64_t>(experts, 16))
    return "top_k must be at most 16, and at most experts";
  const double rows = what.world_size() * what.param<double>("tokens") * static_cast<double>(top_k);
  return rows > max_routed_rows ? "ranks x tokens x top_k must be at most 16M" : "";
}

RANKSWEEP_VARIANTS(moe)
    .description("sends tokens to their top-k experts on all ranks, and sums what comes back")
    .axis({.name = "tokens", .full = {128, 4096}, .ci = {16}, .minimum = 1})
    .axis({.name = "hidden", .full = {7168}, .ci = {256}, .minimum = 1})
    .axis({.name = "experts", .full = {256}, .minimum = 1})
    .axis({.name = "top_k", .full = {8}, .minimum = 1})
    .axis({.name = "imbalance", .full = {1.0, 2.0}, .ci = {2.0}, .minimum = 1})
    .axis({.name = "phase", .full = {"dispatch", "combine"}, .allowed = {"dispatch", "combine"}})
    .axis({.name = "dtype",
           .full = {rs::DataType::bf16},
           .allowed = {rs::DataType::bf16, rs::DataType::fp16, rs::DataType::fp32}})
    .skip_if(why_no_moe)
    .kernel(check_moe_kernel)
    .variant(rs::library_variant, moe_by_library, {staging_kernel})
    .variant({"pull", moe_by_peers, {pulling_kernel}, why_no_peer_sum});

}  // namespace
}  // namespace builtin

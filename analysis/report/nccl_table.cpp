#include "analysis/report/nccl_table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/nccl_programs.hpp"

namespace ranksweep {
namespace {

/// In the order of DataType.
constexpr auto nccl_type_names =
    name_list("bfloat16", "half", "float", "double", "int8", "uint8", "int32", "uint32", "int64",
              "uint64", "f8e4m3", "f8e5m2");

/// With as many of two decimals as fit.
std::string fitted(double figure, std::size_t width) {
  std::string text;
  for (int decimals = 2; decimals >= 0 && (text.empty() || text.size() > width); --decimals)
    text = fmt::format("{:.{}f}", figure, decimals);
  return text;
}

}  // namespace

std::string NcclCase::columns() const {
  return fmt::format("{:>12}  {:>12}  {:>8}  {:>6}  {:>6}", bytes, count, type, op, root);
}

std::string NcclFigures::columns() const {
  const auto cell = [&](double figure, std::size_t width) {
    return fmt::format("  {:>{}}", time_us ? fitted(figure, width) : "N/A", width);
  };
  return cell(time_us.value_or(0), 7) + cell(algbw, 6) + cell(busbw, 6) +
         fmt::format("  {:>6}", wrong ? std::to_string(*wrong) : "N/A");
}

void NcclSummary::add(const NcclFigures& figures) {
  wrong_cells += figures.wrong > 0U ? 1 : 0;
  timed_cells += figures.time_us ? 1 : 0;
  total_busbw += figures.busbw;
}

std::string NcclSummary::footer(std::string_view program) const {
  const auto verdict = [](bool is_good) { return is_good ? " OK" : " FAILED"; };
  std::string text =
      fmt::format("# Out of bounds values : {}{}\n", wrong_cells, verdict(wrong_cells == 0));
  if (timed_cells > 0) {
    text += fmt::format("# Avg bus bandwidth    : {:g}{}\n", mean_busbw(),
                        meets_floor ? verdict(*meets_floor) : "");
  }
  return text + fmt::format("#\n# Collective test concluded: {}\n#\n", printable(program));
}

std::optional<NcclCase> nccl_case(const Row& row) try {
  const std::optional<Collective> shape = shape_of_program(row.benchmark);
  if (!shape) return std::nullopt;
  const Params& params = row.params;
  const auto type = params.at("dtype").as<DataType>();
  const auto bytes = params.at("bytes").as<std::size_t>();
  // The size is rounded already, by whichever rule its source had.
  const std::size_t one_block = CollectiveCall{*shape, type, 1, row.world_size}.bytes();
  NcclCase line{bytes, bytes / one_block,
                std::string(nccl_type_names.at(static_cast<std::size_t>(type))), "none",
                has_root(*shape) ? params.at("root").as<int>() : -1};
  if (row.benchmark == "sendrecv") line.op = "sum";
  if (row.benchmark == "hypercube") line.op = "";
  if (reduces(*shape) || params.find("op") != nullptr)
    line.op = to_string(params.at("op").as<Op>());
  if (row.benchmark == "alltoallv" && row.status == Status::ok && !row.launches.empty())
    line.bytes = row.work.bytes;
  if (params.find("matrix") != nullptr) line.count = 0;
  return line;
} catch (const Error&) {
  return std::nullopt;
}

NcclFigures nccl_figures(const Row& row, std::optional<double> time_us) {
  const auto rate = [&](const char* name) { return figure_of(row.metrics, name).value_or(0); };
  NcclFigures figures{time_us, rate(metric::algbw.name), rate(metric::busbw.name)};
  if (row.check == Check::passed) figures.wrong = 0;
  // A wrong row whose elements nobody counted still must not read as 0.
  if (row.status == Status::wrong)
    figures.wrong = std::max<std::uint64_t>(row.wrong_elements.value_or(1), 1);
  return figures;
}

std::string nccl_title(std::string_view program, const Row& row) {
  std::string title = fmt::format("# Collective test starting: {}\n", printable(program));
  const auto add = [&](const std::string& name, const std::string& value) {
    title += printable(fmt::format("# ranksweep {}={}", name, value)) + '\n';
  };
  add("variant", row.variant);
  add("backend", row.backend);
  add("ranks", std::to_string(row.world_size));
  for (const auto& [name, value] : row.params) {
    constexpr auto in_columns = name_list("bytes", "dtype", "op", "root", "placement");
    if (std::ranges::count(in_columns, name) == 0) add("param " + name, value.text());
  }
  return title;
}

std::string nccl_parameter_line(const NcclParameters& parameters) {
  const bool multiplies = parameters.step_factor > 1;
  return fmt::format(
      "# nThread 1 nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg "
      "iters: {} validation: {} graph: {} unalign: {}\n",
      parameters.gpus, parameters.min_bytes, parameters.max_bytes,
      multiplies ? parameters.step_factor : parameters.step_bytes, multiplies ? "factor" : "bytes",
      parameters.warmup, parameters.iterations, parameters.group, parameters.checks,
      parameters.graph_launches, parameters.misalignment);
}

std::string nccl_bus_id(const RankPlacement& place) {
  const std::string& address = place.pci_address;
  return address.empty() ? "0x00" : lower_case(address.substr(0, address.find('.')));
}

std::string nccl_rank_line(const RankPlacement& place, std::int64_t group) {
  return printable(fmt::format("#  Rank {:>2} Group {:>2} Pid {:>6} on {:>10} device {:>2} [{}] {}",
                               place.rank, group, place.pid.value_or(0), place.host,
                               place.gpu.value_or(0), nccl_bus_id(place), place.device)) +
         '\n';
}

}  // namespace ranksweep

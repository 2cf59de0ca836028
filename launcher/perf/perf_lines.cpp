#include "launcher/perf/perf_lines.hpp"

#include "core/errors.hpp"

namespace ranksweep {

std::vector<std::int64_t> sizes_of(const NcclParameters& steps) {
  const auto [first, last] = std::pair(steps.min_bytes, steps.max_bytes);
  const auto [step, factor] = std::pair(steps.step_bytes, steps.step_factor);
  if (first > last) throw Error("-b {} is above -e {}", format_size(first), format_size(last));
  if (first == last) return {first};
  if (factor <= 1 && (step == 0 || std::cmp_greater((last - first) / step, max_rows))) {
    throw Error("-b, -e and -i give more than {} sizes; use -f 2, or a larger step", max_rows);
  }
  std::vector<std::int64_t> sizes{first};
  while (factor > 1 ? sizes.back() <= last / factor : sizes.back() <= last - step) {
    // No factor leads away from 0.
    sizes.push_back(factor > 1 ? std::max<std::int64_t>(sizes.back() * factor, 1)
                               : sizes.back() + step);
  }
  return sizes;
}

PerfLines::PerfLines(const PerfCommand& command, Row pattern, std::int64_t most_bytes)
    : shape_(command.shape), cycles_(command.cycles) {
  NcclParameters steps = command.parameters;
  if (pattern.params.find("matrix") != nullptr) {
    if (steps.min_bytes != steps.max_bytes)
      throw Error("a matrix gives the sizes, so -b and -e must be equal");
    steps.min_bytes = steps.max_bytes = pattern.params.at("bytes").as<std::int64_t>();
  } else {
    steps.max_bytes = std::min(steps.max_bytes, most_bytes);
    steps.min_bytes = std::min(steps.min_bytes, steps.max_bytes);
  }
  sizes_ = sizes_of(steps);
  largest_bytes_ = steps.max_bytes;

  const bool takes_all_roots = has_root(shape_) && !command.root;
  for (const DataType type : command.types) {
    pattern.params.set("dtype", type);
    for (std::size_t op = 0; op < std::max<std::size_t>(command.ops.size(), 1); ++op) {
      if (!command.ops.empty()) pattern.params.set("op", command.ops[op]);
      for (int root = 0; root < (takes_all_roots ? pattern.world_size : 1); ++root) {
        if (takes_all_roots) pattern.params.set("root", root);
        series_.push_back(pattern);
      }
    }
  }
}

std::size_t PerfLines::count() const {
  return cycles_ == 0 ? SIZE_MAX : series_.size() * cycles_ * sizes_.size();
}

Row PerfLines::operator[](std::size_t index) const {
  Row row = series_.at(cycles_ == 0 ? 0 : index / sizes_.size() / cycles_);
  if (row.params.find("matrix") != nullptr) return row;
  const auto type = row.params.at("dtype").as<DataType>();
  const auto asked = static_cast<std::size_t>(sizes_[index % sizes_.size()]);
  row.params.set("bytes", CollectiveCall::of_size(shape_, type, asked, row.world_size).bytes());
  return row;
}

}  // namespace ranksweep

#pragma once

#include "launcher/perf/perf_command.hpp"

namespace ranksweep {

/// The lines of the table, in nccl-tests' order: by type, operator, root, cycle and size.
class PerfLines {
 public:
  /// `pattern` is a planned row. Sizes above `most_bytes` are left out.
  PerfLines(const PerfCommand& command, Row pattern, std::int64_t most_bytes);

  /// SIZE_MAX for no end.
  std::size_t count() const;
  /// Its row out of place. Sizes that round to the same, or to nothing, are kept.
  Row operator[](std::size_t index) const;
  /// What the buffers must hold.
  std::int64_t largest_bytes() const { return largest_bytes_; }

 private:
  Collective shape_;
  std::size_t cycles_;
  std::vector<std::int64_t> sizes_;
  std::int64_t largest_bytes_;
  /// One for each type, operator and root.
  std::vector<Row> series_;
};

}  // namespace ranksweep

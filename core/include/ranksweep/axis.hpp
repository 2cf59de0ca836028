#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ranksweep/value.hpp>

namespace ranksweep {

using Values = std::vector<Value>;

/// A parameter that is swept. The kind of its first value decides how `--set` is read, and an
/// axis named "dtype" takes every spelling of a data type.
struct Axis {
  std::string name;
  Values full;
  /// Empty: the same as `full`.
  Values ci = {};
  /// What `--set` accepts. Empty: any value of the right kind.
  Values allowed = {};
  /// The smallest number that `--set` accepts.
  double minimum = 0;
};

/// first, 2 * first, ... up to and including `last`.
Values doubling(std::int64_t first, std::int64_t last);

}  // namespace ranksweep

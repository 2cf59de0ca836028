#pragma once

/// What the kernels of pattern.cu need to know of one round of a check.
struct Pattern {
  unsigned long long key;
  int world_size;
  int round;
  /// A ranksweep::Op.
  int op;
  int reduces;
  double relative_tolerance;
};

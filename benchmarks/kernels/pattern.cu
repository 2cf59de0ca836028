// Inputs for checking a collective, and the check. Values are small whole numbers that differ by
// rank and position. In a reduction only a few ranks contribute to each element, and the others
// hold the operator's identity, so that the result is exact in DTYPE at any world size.
#include <ranksweep/device/mismatches.h>
#include <ranksweep/device/random.h>

#include "pattern.h"

using namespace ranksweep::device;
using T = DTYPE;

namespace {

// The elements of a run share the seeding of each rank's generator, which costs more than a value.
// A run fits a CUDA thread's registers, and on host the loops over it vectorise.
#ifdef __CUDACC__
constexpr int run_length = 8;
#else
constexpr int run_length = 512;
#endif

constexpr bool is_fp8 = sizeof(T) == 1 && !is_integer<T>;

template <typename Body>
RANKSWEEP_INLINE void for_each_run(size_t count, Body body) {
  for_each_index((count + run_length - 1) / run_length, [&](size_t run) {
    const size_t first = run * run_length;
    body(first, static_cast<int>(smaller<size_t>(run_length, count - first)));
  });
}

/// A contribution is `least + step * k` for a random k below `choices`.
struct Range {
  int contributors;
  int least;
  int step;
  uint32 choices;
  int identity;
};

// Sums stay within 120, which int8 and bf16 hold exactly, and within 8 for fp8.
RANKSWEEP_INLINE Range range_of(const Pattern& pattern) {
  constexpr uint32 exact = is_fp8 ? 7 : 119;
  if (!pattern.reduces) return {pattern.world_size, 1, 1, exact, 0};
  switch (static_cast<Op>(pattern.op)) {
    case Op::prod: return is_fp8 ? Range{2, 2, 2, 2, 1} : Range{4, 2, 1, 2, 1};
    case Op::min: return {1, 1, 1, exact, exact + 1};
    case Op::max: return {1, 1, 1, exact, 0};
    default: break;
  }
  // An integer average would round a missing rank away, so there must be room to prevent that.
  const bool scaled = static_cast<Op>(pattern.op) == Op::avg && is_integer<T> && sizeof(T) > 1;
  const int unit = scaled ? pattern.world_size : 1;
  return is_fp8 ? Range{2, 1, 1, 4, 0} : Range{8, unit, unit, 15, 0};
}

/// The run that `rank` sends from element `first` on, even past the end of its buffer.
RANKSWEEP_INLINE void sent_values(const Pattern& pattern, int rank, size_t first, int* values) {
  const Range range = range_of(pattern);
  const Random random(pattern.key, rank);
  for (int i = 0; i < run_length; ++i) {
    const uint32 choice = (random.bits(first + i) >> 16) * range.choices >> 16;
    values[i] = range.least + range.step * static_cast<int>(choice);
  }
  if (range.contributors >= pattern.world_size) return;

  // Each element's contributors are the ranks after those of the element before.
  const uint32 ranks = pattern.world_size;
  uint32 place =
      (static_cast<uint32>((first + pattern.round) % ranks) * range.contributors + rank) % ranks;
  for (int i = 0; i < run_length; ++i) {
    if (place >= range.contributors) values[i] = range.identity;
    place += range.contributors;
    if (place >= ranks) place -= ranks;
  }
}

RANKSWEEP_INLINE void reduced_values(const Pattern& pattern, size_t first, int* result) {
  sent_values(pattern, 0, first, result);
  for (int rank = 1; rank < pattern.world_size; ++rank) {
    int values[run_length];
    sent_values(pattern, rank, first, values);
    const auto combine = [&](auto op) {
      for (int i = 0; i < run_length; ++i) result[i] = op(result[i], values[i]);
    };
    switch (static_cast<Op>(pattern.op)) {
      case Op::prod: combine([](int a, int b) { return a * b; }); break;
      case Op::min: combine([](int a, int b) { return a < b ? a : b; }); break;
      case Op::max: combine([](int a, int b) { return a > b ? a : b; }); break;
      default: combine([](int a, int b) { return a + b; });
    }
  }
}

RANKSWEEP_INLINE auto widened(T element) {
  if constexpr (sizeof(T) == 8) {
    return static_cast<double>(element);
  } else {
    return static_cast<float>(element);
  }
}

}  // namespace

RANKSWEEP_KERNEL void fill_pattern(T* send, size_t count, Pattern pattern, int rank) {
  for_each_run(count, [&](size_t first, int length) {
    int values[run_length];
    sent_values(pattern, rank, first, values);
    for (int i = 0; i < length; ++i) send[first + i] = T(values[i]);
  });
}

// One block of a result: what `sender` sent, or the reduction if that is negative.
RANKSWEEP_KERNEL void check_pattern(const T* receive, size_t count, size_t receive_offset,
                                    size_t send_offset, int sender, Pattern pattern,
                                    Mismatches* mismatches) {
  using Real = decltype(widened(T{}));
  const bool averages = pattern.reduces && static_cast<Op>(pattern.op) == Op::avg;
  const Real scale = averages && !is_integer<T> ? Real(1) / pattern.world_size : 1;
  const Real tolerance = pattern.relative_tolerance;
  Comparer compare(mismatches);

  for_each_run(count, [&](size_t first, int length) {
    int values[run_length];
    if (sender < 0) {
      reduced_values(pattern, send_offset + first, values);
    } else {
      sent_values(pattern, sender, send_offset + first, values);
    }
    if (averages && is_integer<T>) {
      for (int i = 0; i < run_length; ++i) values[i] /= pattern.world_size;
    }

    const T* got = receive + receive_offset + first;
    int exact = 0;
    for (int i = 0; i < length; ++i) exact += widened(got[i]) == values[i] * scale;
    if (exact == length && tolerance == 0) return compare.count_exact(length);
    for (int i = 0; i < length; ++i) {
      const Real expected = values[i] * scale;
      compare(receive_offset + first + i, expected, widened(got[i]), expected * tolerance);
    }
  });
}

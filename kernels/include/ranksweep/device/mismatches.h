// How a check kernel reports wrong elements, and the errors of all.
#pragma once

#include <ranksweep/device/portable.h>

namespace ranksweep::device {

/// False for NaN, which is what an output holds until it is written.
template <typename T>
RANKSWEEP_INLINE bool is_close(T got, T expected, T tolerance) {
  return (got - expected <= tolerance) & (expected - got <= tolerance);
}

namespace detail {

/// 0 for equal infinities, and for NaN, which has no size.
RANKSWEEP_INLINE double error_of(double expected, double got) {
  return got > expected ? got - expected : got < expected ? expected - got : 0;
}

template <typename T>
RANKSWEEP_INLINE void add_to(T& total, T amount) {
#ifdef __CUDACC__
  if (amount != 0) atomicAdd(&total, amount);
#else
  total += amount;
#endif
}

/// For numbers that are not negative, whose bits are in the same order as they are.
RANKSWEEP_INLINE void raise_to(double& largest, double value) {
#ifdef __CUDACC__
  if (value != 0) atomicMax(reinterpret_cast<uint64*>(&largest), bit_cast<uint64>(value));
#else
  if (value > largest) largest = value;
#endif
}

}  // namespace detail

struct Mismatches {
  uint64 count = 0;
  uint64 first_index = ~uint64{0};
  double expected = 0;
  double got = 0;
  /// Negative where it is not known.
  double tolerance = -1;

  double worst_error = 0;
  /// Of all that a `Comparer` has seen.
  uint64 compared = 0;
  double error_squares = 0;
  double expected_squares = 0;

  /// Threads may race to describe their elements. The worker then runs the check again with
  /// `first_index` known, so that only one does.
  RANKSWEEP_INLINE void add(size_t index, double expected_value, double got_value,
                            double allowed = -1) {
    detail::add_to(count, uint64{1});
    detail::raise_to(worst_error, detail::error_of(expected_value, got_value));
#ifdef __CUDACC__
    if (atomicMin(&first_index, uint64{index}) < index) return;
#else
    if (first_index < index) return;
    first_index = index;
#endif
    expected = expected_value;
    got = got_value;
    tolerance = allowed;
  }
};

/// Compares elements and sums up their errors, which gives the row `max_error` and `rms_error`.
/// Each thread makes one, and it reports when it goes.
class Comparer {
 public:
  RANKSWEEP_INLINE explicit Comparer(Mismatches* mismatches) : found_(*mismatches) {}
  Comparer(const Comparer&) = delete;
  Comparer& operator=(const Comparer&) = delete;
  RANKSWEEP_INLINE ~Comparer() {
    detail::raise_to(found_.worst_error, worst_error_);
    detail::add_to(found_.compared, compared_);
    detail::add_to(found_.error_squares, error_squares_);
    detail::add_to(found_.expected_squares, expected_squares_);
  }

  RANKSWEEP_INLINE void operator()(size_t index, double expected, double got, double tolerance) {
    const bool is_finite = expected - expected == 0;  // NOLINT(misc-redundant-expression)
    if (got != expected && !(is_finite && is_close(got, expected, tolerance))) {
      found_.add(index, expected, got, tolerance);
    }
    if (!is_finite) return;
    const double error = detail::error_of(expected, got);
    worst_error_ = error > worst_error_ ? error : worst_error_;
    ++compared_;
    error_squares_ += error * error;
    expected_squares_ += expected * expected;
  }

  /// For a check without a tolerance that has found these elements right by faster means.
  RANKSWEEP_INLINE void count_exact(size_t elements) { compared_ += elements; }

 private:
  Mismatches& found_;
  double worst_error_ = 0;
  uint64 compared_ = 0;
  double error_squares_ = 0;
  double expected_squares_ = 0;
};

}  // namespace ranksweep::device

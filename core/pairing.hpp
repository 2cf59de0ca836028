#pragma once

#include <span>

#include "core/results.hpp"

// What the samples say of a row's precision, and of one variant against another.
namespace ranksweep {

/// A ratio of two times beyond this is not the luck of a launch, so it needs no test.
constexpr double gross_ratio = 1.5;

/// For each launch of `row`, how many times faster it was than `reference`: the median ratio of
/// their rounds, in which drift cancels. Absent for a launch whose rounds they did not share.
/// `ab` and `tune` compare two variants by these ratios.
std::vector<std::optional<double>> launch_speedups(const Row& row, const Row& reference);

/// Whether a variant's speed-ups over another, one from each launch, prove that it is faster. The
/// more `variants` the two were picked from, the more it takes. The answer may be asked for after
/// each of a few further launches.
bool proves_lead(std::span<const double> speedups, std::size_t variants);

/// Whether a further launch could change who wins the case: no variant is proven fastest, and
/// those in the running are not known to be within `precision` of each other.
bool is_winner_open(std::span<const Row> rows, double precision);

/// How many times faster `row` is than `reference`, over the launches that both have. Absent if
/// there is none, or if either row is wrong.
std::optional<Speedup> paired_speedup(const Row& row, const Row& reference);

/// The `ok` rows of one case, without parts, and without a control row ("a#2") beside its original.
std::vector<const Row*> ranked_among(std::vector<const Row*> rows);

/// Works out the median's interval and the ranking of each row that has samples of its own. The
/// rows may be of many cases.
void rank_variants(std::span<Row> rows);

/// That and the speed-ups, afresh, for the rows of one case. The first that is no part is the
/// reference.
void compare_variants(std::span<Row> rows);

/// For the rows of one case that has two parts or more: how much each other row saves on the parts
/// in turn, as a fraction of what it would save if all hid behind the longest.
void set_hidden_fractions(std::span<Row> rows);

}  // namespace ranksweep

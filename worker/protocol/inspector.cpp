#include "worker/protocol/inspector.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <ranksweep/device/random.h>

#include "core/errors.hpp"
#include "core/hash.hpp"

namespace ranksweep {
namespace {

/// With fewer values than this, chance decides how large they are.
constexpr std::size_t enough_for_a_scale = 64;
/// How many hang timeouts a reference may take for one answer.
constexpr double reference_patience = 10;

constexpr const char* poison_explained =
    "it was never written, or comes from memory that was not ready yet or no longer valid";

/// Both ends, where most faults are, and others by chance. Empty for all.
std::vector<std::size_t> sampled_indices(const Expectation& expectation, const Inputs& inputs) {
  const std::size_t count = expectation.buffer.count();
  if (expectation.samples >= count) return {};
  const device::Random random(inputs.key(expectation.buffer), 0);
  std::set<std::size_t> chosen{0, count - 1};
  for (std::size_t draw = 0; chosen.size() < expectation.samples; draw += 2) {
    chosen.insert((std::size_t{random.bits(draw)} << 32 | random.bits(draw + 1)) % count);
  }
  return {chosen.begin(), chosen.end()};
}

std::vector<double> expected_values(Rank& rank, const Expectation& expectation,
                                    const Inputs& inputs, const std::vector<std::size_t>& sampled) {
  const std::size_t count = sampled.empty() ? expectation.buffer.count() : sampled.size();
  std::vector<double> values;
  if (expectation.elements) {
    rank.allow(reference_patience * rank.spec().hang_seconds);
    values = expectation.elements(inputs);
    rank.allow(0);
    if (values.size() == count) return values;
    throw Error("expect_all gave {} values for a buffer of {}", values.size(), count);
  }
  values.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    values.push_back(expectation.element(inputs, sampled.empty() ? i : sampled[i]));
    rank.note_progress();
  }
  return values;
}

void accumulate(device::Mismatches& total, const device::Mismatches& more) {
  total.worst_error = std::max(total.worst_error, more.worst_error);
  total.compared += more.compared;
  total.error_squares += more.error_squares;
  total.expected_squares += more.expected_squares;
}

bool all_are(std::span<const std::byte> bytes, std::uint8_t value) {
  return std::ranges::all_of(bytes, [=](std::byte byte) { return byte == std::byte{value}; });
}

bool holds_only(const Slot& slot, Buffer buffer, std::uint8_t byte) {
  bool only = true;
  in_parts(buffer, [&](Buffer part) { only = only && all_are(slot.bytes(part), byte); });
  return only;
}

}  // namespace

Inspector::Inspector(VariantRun& run)
    : run_(run),
      control_(run.rank().control()),
      declarations_(run.declarations()),
      findings_(declarations_.buffers.size()) {}

Ballot Inspector::inspect(int round, std::size_t slot) {
  Ballot first;
  for (const KernelCheck& check : declarations_.kernel_checks) {
    keep_first(first, judge_kernels(check, round, slot));
  }
  for (const Expectation& expectation : declarations_.expectations) {
    keep_first(first, attempt([&] { return compare(expectation, round, slot); }));
  }
  for (const IdenticalBuffer& identical : declarations_.identical) {
    keep_first(first, compare_with_first_rank(identical, round, slot));
  }
  return first;
}

Ballot Inspector::compare(const Expectation& expectation, int round, std::size_t slot) {
  const Buffer buffer = expectation.buffer;
  const Inputs inputs = declarations_.inputs(round, slot);
  const std::vector<std::size_t> sampled = sampled_indices(expectation, inputs);
  const std::vector<double> expected = expected_values(run_.rank(), expectation, inputs, sampled);
  std::vector<double> got = run_.slot(slot).values(sampled.empty() ? buffer : buffer.slice(0, 0));
  for (const std::size_t index : sampled) {
    got.push_back(run_.slot(slot).values(buffer.slice(index, 1)).front());
  }

  const ErrorLimits limits = limits_for(expectation, expected);
  device::Mismatches found = compare_values(expected, got, limits.each);
  Findings& findings = findings_[buffer.index()];
  accumulate(findings.errors, found);
  if (findings.sharpness != Sharpness::sharp && found.expected_squares > 0) {
    const auto passes = [&](double factor) {
      std::ranges::transform(expected, got.begin(), [=](double value) { return factor * value; });
      return is_within(compare_values(expected, got, limits.each), limits);
    };
    // A dropped rank halves a sum of two. Whoever gives a tolerance may mean to allow that much.
    const Sharpness now = passes(0)                               ? Sharpness::passes_zeros
                          : !expectation.tolerance && passes(0.5) ? Sharpness::passes_halves
                                                                  : Sharpness::sharp;
    findings.sharpness = std::max(findings.sharpness, now);
  }

  if (found.count > 0) {
    if (!sampled.empty()) found.first_index = sampled[found.first_index];
    return judge(buffer, found, round, slot);
  }
  if (!is_within(found, limits)) {
    return {Status::wrong,
            fmt::format("{} is off by more than rounding: the root mean square of its errors is "
                        "{:.3g} (tolerance {:.3g}), and the worst error is {:.3g}; if that is "
                        "meant, give `expect` a Tolerance",
                        declarations_.describe(buffer), rms_error_of(found), limits.rms,
                        found.worst_error)};
  }
  return sampled.empty() ? Ballot{} : find_unwritten(buffer, round, slot);
}

ErrorLimits Inspector::limits_for(const Expectation& expectation,
                                  std::span<const double> expected) {
  const DataType type = expectation.buffer.type();
  if (expectation.tolerance) return {*expectation.tolerance};
  // A few sums may all be small by chance, while their terms and roundings are not.
  const auto [scale, is_new] = scales_of_few_.try_emplace(&expectation);
  if (is_new && expected.size() < enough_for_a_scale && is_floating(type)) {
    std::vector<double> more;
    for (std::size_t slot = 1; slot <= 8 && more.size() < enough_for_a_scale; ++slot) {
      const Inputs inputs = declarations_.inputs(1, slot);
      std::ranges::copy(
          expected_values(run_.rank(), expectation, inputs, sampled_indices(expectation, inputs)),
          std::back_inserter(more));
    }
    scale->second = root_mean_square(more);
  }
  return default_limits(type, declarations_.world_size,
                        std::max(root_mean_square(expected), scale->second), expected.size());
}

device::Mismatches Inspector::run_kernels(const KernelCheck& check, int round, std::size_t slot,
                                          device::Mismatches start) {
  void* on_device = run_.slot(slot).address(check.mismatches);
  run_.rank().stream().upload(on_device, &start, sizeof start);
  run_.resources().run_hook(slot, [&](Step& step) {
    check.kernels(step, declarations_.inputs(round, slot), check.mismatches);
  });
  run_.rank().stream().download(&start, on_device, sizeof start);
  run_.rank().note_progress();
  return start;
}

Ballot Inspector::judge_kernels(const KernelCheck& check, int round, std::size_t slot) {
  const device::Mismatches found = run_kernels(check, round, slot);
  accumulate(findings_[check.mismatches.index()].errors, found);
  if (control_.all(found.count == 0)) return {};
  return judge(check.subject, run_kernels(check, round, slot, {.first_index = found.first_index}),
               round, slot);
}

Ballot Inspector::compare_with_first_rank(const IdenticalBuffer& identical, int round,
                                          std::size_t slot) {
  const Buffer buffer = identical.buffer;
  const RankGroup& group = *run_.resources().bindings().groups[identical.group];
  std::vector<std::string> digests;
  in_parts(buffer, [&](Buffer part) { digests.push_back(run_.slot(slot).digest(part)); });
  const std::string own = digest_of_parts(digests);
  const bool is_identical = group.control.broadcast(own) == own;
  identical_has_company_ = identical_has_company_ || group.ranks.size() > 1;
  identical_has_content_ = identical_has_content_ || !holds_only(run_.slot(slot), buffer, 0);

  Ballot first = find_unwritten(buffer, round, slot);
  if (is_identical) return first;
  keep_first(first,
             {Status::wrong, fmt::format("{} should be identical, and differs from rank {}'s",
                                         declarations_.describe(buffer), group.ranks.front())});
  return first;
}

Ballot Inspector::find_unwritten(Buffer buffer, int round, std::size_t slot) {
  const std::size_t size = size_of(buffer.type());
  const std::uint8_t poison = run_.resources().poison_for(buffer, round);
  std::size_t count = 0;
  std::size_t first = 0;
  in_parts(buffer, [&](Buffer part) {
    const std::vector<std::byte> bytes = run_.slot(slot).bytes(part);
    for (std::size_t i = 0; i < part.count(); ++i) {
      if (!all_are(std::span(bytes).subspan(i * size, size), poison)) continue;
      if (count++ == 0) first = part.offset() - buffer.offset() + i;
    }
  });
  // Any integer is also a value, so only a run of them that chance cannot explain counts.
  const bool is_proof =
      is_floating(buffer.type()) || (count == buffer.count() && count * size >= 4);
  if (count == 0 || !is_proof) return {};
  if (wrong_elements_ == 0) wrong_elements_ = count;
  return {Status::wrong,
          fmt::format("{} has {}; the first is at index {} and holds poison: {}",
                      declarations_.describe(buffer), count_of(count, "wrong element"),
                      declarations_.describe_index(buffer, first), poison_explained)};
}

Ballot Inspector::judge(std::optional<Buffer> buffer, const device::Mismatches& found, int round,
                        std::size_t slot) {
  if (found.count == 0) return {};
  if (wrong_elements_ == 0) wrong_elements_ = found.count;
  if (buffer && found.first_index >= buffer->count()) buffer.reset();

  std::string got = fmt::format("{:.9g}", found.got);
  if (buffer && holds_only(run_.slot(slot), buffer->slice(found.first_index, 1),
                           run_.resources().poison_for(*buffer, round))) {
    got = fmt::format("poison ({})", poison_explained);
  } else if (std::isnan(found.got)) {
    got = fmt::format("NaN (from the arithmetic, or from poison: {})", poison_explained);
  } else if (found.tolerance >= 0) {
    got += fmt::format(" (tolerance {:.3g})", found.tolerance);
  }
  return {Status::wrong,
          fmt::format("{} {}; the first is at index {}: expected {:.9g}, got {}{}",
                      buffer ? declarations_.describe(*buffer) + " has" : "a check kernel found",
                      count_of(found.count, "wrong element"),
                      buffer ? declarations_.describe_index(*buffer, found.first_index)
                             : std::to_string(found.first_index),
                      found.expected, got,
                      found.worst_error > 0
                          ? fmt::format("; the worst error is {:.3g}", found.worst_error)
                          : "")};
}

std::uint64_t Inspector::wrong_elements() const {
  return static_cast<std::uint64_t>(control_.sum(static_cast<double>(wrong_elements_)));
}

Metrics Inspector::errors() const {
  std::vector<double> worst;
  std::vector<double> sums;
  for (const Findings& findings : findings_) {
    const device::Mismatches& own = findings.errors;
    worst.push_back(own.worst_error);
    sums.insert(sums.end(),
                {static_cast<double>(own.compared), own.error_squares, own.expected_squares});
  }
  control_.maximize(worst);
  control_.add_up(sums);

  Metrics metrics;
  for (std::size_t buffer = 0; buffer < worst.size(); ++buffer) {
    const double count = sums[3 * buffer];
    const double squares = sums[3 * buffer + 2];
    if (count == 0) continue;
    const double scale = squares > 0 ? std::sqrt(squares / count) : 1;
    merge_metrics(metrics,
                  {{metric::max_error.name, worst[buffer] / scale},
                   {metric::rms_error.name, std::sqrt(sums[3 * buffer + 1] / count) / scale}});
  }
  return metrics;
}

/// The start of each result is tried first: each mismatch costs a GPU an atomic operation.
bool Inspector::kernels_accept_zeros(int round, std::size_t slot) {
  bool had_content = false;
  for (const std::size_t most : {std::size_t{4096}, SIZE_MAX}) {
    for (const DeclaredBuffer& buffer : declarations_.buffers) {
      if (!is_result(buffer.role) || buffer.whole.count() == 0) continue;
      const Buffer part = buffer.whole.slice(0, std::min(most, buffer.whole.count()));
      had_content = had_content || !holds_only(run_.slot(slot), part, 0);
      run_.resources().run_hook(slot, [&](Step& step) { step.zero(part); });
    }
    for (const KernelCheck& check : declarations_.kernel_checks) {
      if (!control_.all(run_kernels(check, round, slot).count == 0)) return false;
    }
  }
  return !control_.all(!had_content);
}

std::string Inspector::weakness(int round, std::size_t slot) {
  std::vector<double> levels;
  for (const Findings& own : findings_) levels.push_back(static_cast<int>(own.sharpness));
  control_.maximize(levels);
  for (std::size_t buffer = 0; buffer < levels.size(); ++buffer) {
    const auto level = static_cast<Sharpness>(static_cast<int>(levels[buffer]));
    if (level == Sharpness::untested || level == Sharpness::sharp) continue;
    return fmt::format(
        "{} would pass for {}: the tolerance is about as large as the expected values; narrow it, "
        "or use larger data or a wider type",
        level == Sharpness::passes_zeros ? "zeros" : "half of each value",
        declarations_.describe(declarations_.buffers[buffer].whole));
  }
  if (!control_.all(declarations_.expectations.empty())) return "";
  if (!declarations_.kernel_checks.empty()) {
    return kernels_accept_zeros(round, slot)
               ? "the check kernels would pass outputs of zeros; narrow their tolerance"
               : "";
  }
  if (control_.all(!identical_has_company_))
    return "expect_identical has no other rank to compare with";
  return control_.all(!identical_has_content_)
             ? "the buffers that should be identical hold only zeros; add an `expect`"
             : "";
}

}  // namespace ranksweep

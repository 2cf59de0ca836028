#include "worker/protocol/inspector.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <ranksweep/device/random.h>

#include "core/errors.hpp"
#include "core/hash.hpp"

namespace ranksweep {
namespace {

/// How many hang timeouts a reference may take for one answer.
constexpr double reference_patience = 10;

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

bool all_are(std::span<const std::byte> bytes, std::uint8_t value) {
  return std::ranges::all_of(bytes, [=](std::byte byte) { return byte == std::byte{value}; });
}

bool holds_only(const Slot& slot, Buffer buffer, std::uint8_t byte) {
  bool only = true;
  in_parts(buffer, [&](Buffer part) { only = only && all_are(slot.bytes(part), byte); });
  return only;
}

}  // namespace

Inspector::Inspector(RecordedRun& run)
    : run_(run),
      control_(run.rank().control()),
      declarations_(run.declarations()),
      scorecard_(control_) {}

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
  Errors errors =
      scorecard_.compare(buffer.index(), expected, got, limits, expectation.tolerance.has_value());
  if (device::Mismatches& found = errors.elements; found.count > 0) {
    if (!sampled.empty()) found.first_index = sampled[found.first_index];
    return judge(buffer, found, round, slot);
  }
  if (!is_within(errors, limits)) {
    return {Status::wrong,
            fmt::format("{} {}; if that is meant, give `expect` a Tolerance",
                        declarations_.describe(buffer), describe_drift(errors, limits))};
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
    scale->second = scale_of(more).typical;
  }
  Scale own = scale_of(expected);
  own.typical = std::max(own.typical, scale->second);
  return default_limits(type, declarations_.world_size, own, expected.size());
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
  scorecard_.add(check.mismatches.index(), found);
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
  const std::string local_digest = digest_of_parts(digests);
  const bool is_identical = group.control.broadcast(local_digest) == local_digest;
  identical_has_peers_ = identical_has_peers_ || group.ranks.size() > 1;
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
  scorecard_.note_wrong(count);
  return {Status::wrong,
          fmt::format("{} has {}; the first is at index {} and holds poison: {}",
                      declarations_.describe(buffer), count_of(count, "wrong element"),
                      declarations_.describe_index(buffer, first), poison_explained)};
}

Ballot Inspector::judge(std::optional<Buffer> buffer, const device::Mismatches& found, int round,
                        std::size_t slot) {
  if (found.count == 0) return {};
  scorecard_.note_wrong(found.count);
  if (buffer && found.first_index >= buffer->count()) buffer.reset();

  if (!buffer) {
    return {Status::wrong,
            "a check kernel found " +
                describe_mismatches(found, std::to_string(found.first_index), false)};
  }
  const bool is_poison = holds_only(run_.slot(slot), buffer->slice(found.first_index, 1),
                                    run_.resources().poison_for(*buffer, round));
  const std::string index = declarations_.describe_index(*buffer, found.first_index);
  return {Status::wrong, fmt::format("{} has {}", declarations_.describe(*buffer),
                                     describe_mismatches(found, index, is_poison))};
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

std::string Inspector::why_inconclusive(int round, std::size_t slot) {
  std::string text = scorecard_.why_inconclusive([&](std::size_t buffer) {
    return declarations_.describe(declarations_.buffers[buffer].whole);
  });
  if (!text.empty()) return text;
  if (!control_.all(declarations_.expectations.empty())) return "";
  if (!declarations_.kernel_checks.empty()) {
    return kernels_accept_zeros(round, slot)
               ? "the check kernels would pass outputs of zeros; narrow their tolerance"
               : "";
  }
  if (control_.all(!identical_has_peers_))
    return "expect_identical has no other rank to compare with";
  return control_.all(!identical_has_content_)
             ? "the buffers that should be identical hold only zeros; add an `expect`"
             : "";
}

}  // namespace ranksweep

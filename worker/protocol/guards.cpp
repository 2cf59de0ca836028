#include "worker/protocol/guards.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace ranksweep {
namespace {

/// An ordinary number in every type, so that arithmetic changes it. It differs by buffer and by
/// rank, so that a copy from one guard to another shows.
std::uint8_t guard_byte(const RecordedRun& run, Buffer buffer, int round) {
  const auto rank = static_cast<std::size_t>(run.rank().control().rank());
  return static_cast<std::uint8_t>(0x41 + (buffer.index() + 5 * rank + std::size_t(round)) % 23);
}

/// Where the two guards begin, in bytes from the buffer's start.
std::array<std::ptrdiff_t, 2> guard_offsets(const RecordedRun& run, Buffer buffer) {
  return {static_cast<std::ptrdiff_t>(buffer.bytes()),
          -static_cast<std::ptrdiff_t>(run.resources().region(buffer).guard)};
}

}  // namespace

void set_guards(const RecordedRun& run, int round, std::size_t slot) {
  for (const DeclaredBuffer& declared : run.declarations().buffers) {
    const Buffer buffer = declared.whole;
    for (const std::ptrdiff_t offset : guard_offsets(run, buffer)) {
      run.rank().stream().set(run.slot(slot).pointer<std::byte>(buffer) + offset,
                              guard_byte(run, buffer, round), run.resources().region(buffer).guard);
    }
  }
}

Ballot inspect_guards(const RecordedRun& run, int round, std::size_t slot) {
  for (const DeclaredBuffer& declared : run.declarations().buffers) {
    const Buffer buffer = declared.whole;
    const std::uint8_t intact = guard_byte(run, buffer, round);
    std::vector<std::uint8_t> guard(run.resources().region(buffer).guard);
    for (const std::ptrdiff_t offset : guard_offsets(run, buffer)) {
      run.rank().stream().download(guard.data(), run.slot(slot).pointer<std::byte>(buffer) + offset,
                                   guard.size());
      const auto hit = std::ranges::find_if(guard, [&](auto byte) { return byte != intact; });
      if (hit == guard.end()) continue;
      const auto element = static_cast<std::ptrdiff_t>(size_of(buffer.type()));
      return {Status::wrong, fmt::format("something wrote {} of {}, at flat index {}",
                                         offset < 0 ? "before the start" : "past the end",
                                         run.declarations().describe(buffer),
                                         offset / element + (hit - guard.begin()) / element)};
    }
  }
  return {};
}

InputWatch::InputWatch(RecordedRun& run, int round, std::size_t slot)
    : run_(run), round_(round), slot_(slot) {
  for (const DeclaredBuffer& buffer : run.declarations().buffers) {
    if (buffer.role != Role::input) continue;
    in_parts(buffer.whole, [&](Buffer part) {
      parts_.push_back({part, run.slot(slot).digest(part)});
    });
  }
}

Ballot InputWatch::inspect() const {
  const Slot slot = run_.slot(slot_);
  const auto changed = std::ranges::find_if(
      parts_, [&](const Part& part) { return slot.digest(part.elements) != part.digest; });
  if (run_.rank().control().all(changed == parts_.end())) return {};

  const auto content = [&] {
    return changed == parts_.end() ? std::vector<std::byte>() : slot.bytes(changed->elements);
  };
  const std::vector<std::byte> after = content();
  for (const DeclaredBuffer& buffer : run_.declarations().buffers) {
    if (buffer.role == Role::input) run_.resources().fill_for_check(buffer, round_, slot_);
  }
  if (changed == parts_.end()) return {};
  const Buffer part = changed->elements;
  const auto byte = std::size_t(std::ranges::mismatch(after, content()).in1 - after.begin());
  return {Status::wrong,
          fmt::format("the call changed {} at index {}; a buffer that it overwrites is `in_place`",
                      run_.declarations().describe(part),
                      run_.declarations().describe_index(part, byte / size_of(part.type())))};
}

}  // namespace ranksweep

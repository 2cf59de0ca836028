#include <ranksweep/inputs.hpp>

#include <algorithm>
#include <array>

#include <ranksweep/device/random.h>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "worker/api/declarations.hpp"

namespace ranksweep {
namespace {

double input_element(const device::Random& random, Buffer buffer, std::size_t index) {
  return device::with_type(static_cast<int>(buffer.type()), [&](auto element) {
    return static_cast<double>(random.element<decltype(element)>(buffer.offset() + index));
  });
}

}  // namespace

Inputs Inputs::within(Group group) const {
  Inputs inputs = *this;
  inputs.rank_ = group.rank();
  inputs.world_size_ = group.size();
  inputs.group_ranks_ = &group.ranks();
  return inputs;
}

int Inputs::in_world(int rank) const {
  return group_ranks_ == nullptr ? rank : (*group_ranks_)[static_cast<std::size_t>(rank)];
}

std::uint64_t Inputs::key(Buffer buffer) const {
  if (keyed_ != nullptr) keyed_->push_back(buffer.index());
  const std::array<std::uint64_t, 4> parts{seed_, buffer.index(), std::uint64_t(round_), slot_};
  return short_digest({reinterpret_cast<const char*>(parts.data()), sizeof parts});
}

/// The key, if the elements before `end` exist on `rank` and hold seeded data.
std::uint64_t Inputs::seeded_key(Buffer buffer, std::size_t end, int rank) const {
  if (rank < 0 || rank >= world_size_) {
    throw Error("Inputs was asked for rank {} of {}", rank, world_size_);
  }
  if (declarations_ == nullptr) return key(buffer);
  const DeclaredBuffer& declared = declarations_->buffers.at(buffer.index());
  const bool has_fill = static_cast<bool>(round_ == 0 ? declared.timed_fill : declared.check_fill);
  if (!declared.is_keyed && (has_fill || !is_filled(declared.role))) {
    throw Error("Inputs knows only seeded data, and {} {}; work out what it holds yourself",
                declarations_->describe(buffer),
                has_fill ? "has a fill of its own" : "is no input");
  }
  if (const std::size_t count = rank == rank_ ? declared.whole.count() : declared.largest_count;
      end > count - buffer.offset()) {
    throw Error("Inputs was asked for element {} of {}, which is past its end",
                buffer.offset() + end - 1, declarations_->describe(buffer));
  }
  return key(buffer);
}

double Inputs::at(Buffer buffer, std::size_t index, int rank) const {
  return input_element({seeded_key(buffer, std::max(index, index + 1), rank), in_world(rank)},
                       buffer, index);
}

std::vector<double> Inputs::values(Buffer buffer, int rank) const {
  const device::Random random{seeded_key(buffer, buffer.count(), rank), in_world(rank)};
  std::vector<double> elements(buffer.count());
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = input_element(random, buffer, i);
  return elements;
}

double Inputs::sum_over_ranks(Buffer buffer, std::size_t index) const {
  const std::uint64_t buffer_key =
      seeded_key(buffer, std::max(index, index + 1), (rank_ + 1) % world_size_);
  double sum = 0;
  for (int rank = 0; rank < world_size_; ++rank) {
    sum += input_element({buffer_key, in_world(rank)}, buffer, index);
  }
  return sum;
}

}  // namespace ranksweep

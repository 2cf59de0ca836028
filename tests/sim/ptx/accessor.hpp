#pragma once

#include "tests/sim/device/l2_cache.hpp"
#include "tests/sim/ptx/warp.hpp"

namespace sim::ptx {

enum class Access { load, store };

// Checks and resolves the addresses of one instruction. Lanes mostly fall in the same allocation,
// so it remembers the last one.
class Accessor {
 public:
  Accessor(Warp& warp, Operand base, std::uint64_t offset, bool shared, Access access)
      : warp_(warp), bases_(warp.source(base)), offset_(offset), shared_(shared), access_(access) {}
  Accessor(Warp& warp, const Instruction& instruction, Operand base, Access access)
      : Accessor(warp, base, instruction.offset, instruction.shared, access) {}

  std::uint64_t address(unsigned lane) const {
    const std::uint64_t sum = bases_[lane] + offset_;
    return shared_ ? shared_window + static_cast<std::uint32_t>(sum) : sum;
  }

  std::byte* at(unsigned lane, std::size_t bytes) { return at(lane, bytes, bytes); }

  std::byte* at(unsigned lane, std::size_t bytes, std::size_t alignment) {
    const std::uint64_t where = address(lane);
    if ((where & (alignment - 1)) != 0 || !region_.holds(where, bytes)) {
      enter_region(where, bytes, alignment);
    }
    if (charged_ && where / L2Cache::line_bytes != line_) {
      line_ = where / L2Cache::line_bytes;
      warp_.grid->execution.touch(where, bytes);
    }
    return region_.data + (where - region_.base) + lane * lane_stride_;
  }

 private:
  void enter_region(std::uint64_t where, std::size_t bytes, std::size_t alignment);

  Warp& warp_;
  const Row& bases_;
  std::uint64_t offset_;
  bool shared_;
  Access access_;
  Region region_;
  std::size_t lane_stride_ = 0;
  bool charged_ = false;
  std::uint64_t line_ = 0;
};

}  // namespace sim::ptx

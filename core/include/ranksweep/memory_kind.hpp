#pragma once

namespace ranksweep {

/// Where a buffer lies. The last three are NCCL's, and each adds to the one before.
enum class MemoryKind {
  /// The device's own allocator.
  local,
  /// Mapped into the peers, for `peers(buffer)`.
  peer,
  /// From ncclMemAlloc.
  library,
  /// Given to ncclCommRegister.
  registered,
  /// In a symmetric window.
  window
};

}  // namespace ranksweep

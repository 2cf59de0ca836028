#pragma once

#include <ranksweep/ranksweep.hpp>

namespace rs = ranksweep;

/// A kernel of kernels/probes.cu.
inline rs::KernelChoice probe(const char* entry) {
  return [=](const rs::Case&) { return rs::KernelSpec{"probes", entry}; };
}

inline bool is_last_rank(const rs::Setup& setup) { return setup.rank() == setup.world_size() - 1; }

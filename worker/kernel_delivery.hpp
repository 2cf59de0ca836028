#pragma once

#include "collectives/control.hpp"
#include "worker/messages/rank_link.hpp"

namespace ranksweep {

/// Collective. Fetches from the launcher the kernels that some rank's cache lacks, and stores them
/// there. Returns where this rank finds each kernel: in memory, if its cache cannot be written.
KernelPaths deliver_kernels(KernelPaths kernels, const Control& ranks, RankLink& link);

}  // namespace ranksweep

#pragma once

#include <functional>

#include "collectives/control.hpp"

namespace ranksweep {

/// Gives each of `ranks` the bytes of all of them, in that order. The ranks are numbered as in the
/// job, and all of them call it. If it is given `seconds`, it returns nothing once they are over.
using Exchange = std::function<std::optional<std::vector<std::string>>(
    const std::vector<int>& ranks, const std::string& bytes, std::optional<double> seconds)>;

/// The ranks of a job that something other than MPI joins, such as torch.distributed's store.
Control control_over(Exchange exchange, int rank, int size);

}  // namespace ranksweep

#pragma once

#include <string>
#include <vector>

#include "launcher/sweep/spec.hpp"

namespace ranksweep {

/// "a,b", "a:4,b:4", "node[01-04,9]" or "a,a,b": a name that comes again adds to its slots.
std::vector<HostSlots> parse_host_lists(const std::vector<std::string>& lists);
/// Lines of "name", "name:4" or "name slots=4", with # comments. `path` is for messages.
std::vector<HostSlots> parse_hostfile(std::string_view text, const std::string& path);

/// Fills hosts in order, each up to its `slots`. Ranks beyond all slots go round the hosts. Hosts
/// that get none are left out.
std::vector<HostSlots> spread_ranks(std::vector<HostSlots> hosts, int world_size);

}  // namespace ranksweep

#pragma once

#include <map>
#include <string>
#include <vector>

namespace ranksweep {

/// Gives each of the names in one scope an identifier of its own, valid in Python and in C++. A
/// name that is one already keeps its spelling.
std::map<std::string, std::string> identifiers_for(const std::vector<std::string>& names);

}  // namespace ranksweep

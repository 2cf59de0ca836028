#include "analysis/compare/comparison.hpp"
#include "analysis/groups.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {

std::vector<Difference> differences_between(const Results& before, const Results& after) {
  Groups<Difference> all;
  for (const MetadataEntry& entry : all_metadata(before)) all[entry.name].before = entry.value;
  for (const MetadataEntry& entry : all_metadata(after)) all[entry.name].after = entry.value;
  std::vector<Difference> differences;
  for (const auto& [name, values] : all) {
    if (values.before != values.after) differences.push_back({name, values.before, values.after});
  }
  return differences;
}

}  // namespace ranksweep

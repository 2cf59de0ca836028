#include "launcher/analysis/comparison.hpp"
#include "launcher/report/groups.hpp"
#include "launcher/report/notes.hpp"

namespace ranksweep {

std::vector<Difference> differences_between(const Results& before, const Results& after) {
  Groups<Difference> all;
  for (const Fact& fact : all_facts(before)) all[fact.name].before = fact.value;
  for (const Fact& fact : all_facts(after)) all[fact.name].after = fact.value;
  std::vector<Difference> differences;
  for (const auto& [name, values] : all) {
    if (values.before != values.after) differences.push_back({name, values.before, values.after});
  }
  return differences;
}

}  // namespace ranksweep

#include "worker/api/recorded_variant.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// A fault in a fill or check hook can be voted on now, but not when it runs between ranks.
std::vector<Operation> rehearse_hooks(Declarations& declarations) {
  std::vector<Operation> rehearsed;
  const auto rehearse = [&](const std::function<void(Step&)>& hook) {
    std::ranges::move(record(declarations, hook), std::back_inserter(rehearsed));
  };
  std::vector<std::size_t> keyed;
  for (int round = 0; round <= replay_rounds + max_race_rounds; ++round) {
    for (const DeclaredBuffer& buffer : declarations.buffers) {
      const Setup::Fill& fill = round == 0 ? buffer.timed_fill : buffer.check_fill;
      if (fill)
        rehearse([&](Step& step) { fill(step, declarations.rehearsal_inputs(round, &keyed)); });
    }
    if (round == 0) continue;
    for (const KernelCheck& check : declarations.kernel_checks) {
      rehearse([&](Step& step) {
        check.kernels(step, declarations.rehearsal_inputs(round), check.mismatches);
      });
    }
  }
  for (const std::size_t buffer : keyed) declarations.buffers[buffer].is_keyed = true;
  return rehearsed;
}

}  // namespace

void RecordedVariant::set_up(const SetupFunction& function, const Case& what) {
  declarations.declare_group(std::vector(declarations.places.size(), 0));
  Setup setup(what, declarations);
  workload = function(setup);
  if (workload.operations < 1 || workload.max_batch < 0) {
    throw Error("a workload's `operations` is at least 1, and its `max_batch` at least 0");
  }
  call = record(declarations, workload.run);
  reset = record(declarations, workload.reset);
  hooks = rehearse_hooks(declarations);
}

std::string RecordedVariant::signature() const {
  std::vector<std::string> parts;
  for (const auto* operations : sequences()) {
    for (const Operation& operation : *operations) {
      for (const SyncPoint& point : operation.sync_points) {
        if (point.group == 0 && !point.is_transfer()) parts.push_back(point.what);
      }
    }
  }
  for (const DeclaredBuffer& buffer : declarations.buffers) {
    parts.push_back(fmt::format("{} {}{}", to_string(buffer.whole.type()), name_of(buffer.role),
                                buffer.timed_fill ? " with a fill" : ""));
    if (comes_from_library(buffer.kind))
      parts.back() += fmt::format(" in {} memory", name_of(buffer.kind));
  }
  for (const IdenticalBuffer& identical : declarations.identical) {
    if (identical.group > 0) parts.push_back(fmt::format("identical in split {}", identical.group));
  }
  for (const auto& [name, number, usual] :
       {std::tuple("check kernels", declarations.kernel_checks.size(), 0),
        std::tuple("identical buffers", declarations.identical.size(), 0),
        std::tuple("splits", declarations.groups.size() - 1, 0),
        std::tuple("operations", std::size_t(workload.operations), 1),
        std::tuple("max_batch", std::size_t(workload.max_batch), 0)}) {
    if (std::cmp_not_equal(number, usual)) parts.push_back(fmt::format("{}: {}", name, number));
  }
  if (workload.connect) parts.emplace_back("connect");
  if (workload.disconnect) parts.emplace_back("disconnect");
  return join(parts);
}

bool RecordedVariant::uses(MemoryKind kind) const {
  return std::ranges::count(declarations.buffers, kind, &DeclaredBuffer::kind) > 0;
}

bool RecordedVariant::works_within(std::size_t split) const {
  return declarations.groups[split].has_peers ||
         std::ranges::count(call, split, &Operation::group) > 0;
}

bool RecordedVariant::waits_for_other_ranks() const {
  return uses_peers() || std::ranges::any_of(call, [](const Operation& operation) {
           return !operation.sync_points.empty();
         });
}

bool RecordedVariant::has_unequal_roles() const {
  return std::ranges::any_of(call, [](const Operation& operation) {
    const auto* collective = std::get_if<CollectiveOperation>(&operation.what);
    return collective != nullptr ? has_root(collective->call.collective)
                                 : std::holds_alternative<ExchangeOperation>(operation.what);
  });
}

bool RecordedVariant::has_branches() const {
  return std::ranges::any_of(call, [](const Operation& operation) { return operation.stream > 0; });
}

}  // namespace ranksweep

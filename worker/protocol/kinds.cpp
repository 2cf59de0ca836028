#include "worker/protocol/case_run.hpp"

#include "worker/protocol/nccl_tests.hpp"

namespace ranksweep {

NcclSettings nccl_settings_for(const Method& method) {
  if (method.perf) return {NcclLogging::off, nccl_tests_scheduling};
  // Outside a graph, the logging of calls would be timed.
  return {method.mode == Mode::graph ? NcclLogging::calls : NcclLogging::start,
          nccl_graph_registration};
}

std::unique_ptr<Timer> make_timer(Rank& rank) {
  const Method& method = rank.method();
  if (method.perf) return std::make_unique<NcclTestsTimer>(rank);
  if (rank.placement().gpu) return std::make_unique<GraphTimer>(rank);
  return std::make_unique<Timer>(rank);
}

std::unique_ptr<VariantRun> make_run(Rank& rank, const RegisteredVariant& variant,
                                     const VariantSpec& spec) {
  if (variant.make_run) return variant.make_run(rank, spec);
  if (rank.method().perf) return std::make_unique<NcclTestsRun>(rank, spec);
  return std::make_unique<RecordedRun>(rank, spec);
}

}  // namespace ranksweep

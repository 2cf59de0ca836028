// The rules as the C source of a tuner plugin for NCCL.
#include <algorithm>
#include <ostream>
#include <set>

#include <fmt/format.h>

#include "analysis/tune/exports.hpp"

namespace ranksweep {
namespace {

constexpr const char* plugin_before_rules = R"(//
// A tuner plugin for NCCL 2.24 and later. It leaves every call without a rule to NCCL.
//
//   cc -shared -fPIC -o tuner.so THIS_FILE
//   NCCL_TUNER_PLUGIN=$PWD/tuner.so ./program
//
// Every rank must load it, or ranks would choose different algorithms.
#include <stddef.h>
#include <stdint.h>

// In NCCL's numbering.
enum collective { broadcast, reduce, all_gather, reduce_scatter, all_reduce };
enum algorithm { tree, ring, collnet_direct, collnet_chain, nvls, nvls_tree, pat };
enum protocol { ll, ll128, simple };

static const struct rule {
  // NCCL counts the hosts of one NVLink domain as one node.
  size_t ranks, nodes;
  int collective;
  // Bytes of the larger buffer. Both ends are included.
  size_t from, to;
  int algorithm, protocol;
} rules[] = {
)";

constexpr const char* plugin_after_rules = R"(    {0, 0, 0, 0, 0, 0, 0}};

// A communicator's context is its first rule, or the end of the list.
static int init_v4(size_t ranks, size_t nodes, void (*log)(void), void** context) {
  const struct rule* rule = rules;
  while (rule->ranks != 0 && (rule->ranks != ranks || rule->nodes != nodes)) ++rule;
  *context = (void*)(uintptr_t)rule;
  (void)log;
  return 0;
}

static int init_v5(void** context, uint64_t id, size_t ranks, size_t nodes, void (*log)(void),
                   void* domains, void* constants) {
  (void)id, (void)domains, (void)constants;
  return init_v4(ranks, nodes, log, context);
}

// A ring of more than 8 ranks loses precision in fp8, so NCCL multiplies its cost by 1024 there.
// A plugin is not told the type, and can only see the cost.
static int is_lossy_ring(const struct rule* rule, float cost, const float* costs, int count) {
  if (rule->algorithm != ring || rule->ranks <= 8) return 0;
  for (int i = 0; i < count; ++i) {
    if (costs[i] > 0 && cost > 100 * costs[i]) return 1;
  }
  return 0;
}

// NCCL runs the cheapest algorithm and protocol, and gives a negative cost to a pair that it cannot
// use. It declares the table as float**, but passes one flat array.
static int get_coll_info(void* context, int collective, size_t bytes, int grouped_calls,
                         float** table, int algorithms, int protocols, int is_registered,
                         int* channels) {
  const struct rule* first = (const struct rule*)context;
  float* costs = (float*)table;
  (void)grouped_calls, (void)is_registered, (void)channels;
  for (const struct rule* rule = first; rule->ranks != 0; ++rule) {
    if (rule->ranks != first->ranks || rule->nodes != first->nodes) continue;
    if (rule->collective != collective || bytes < rule->from || bytes > rule->to) continue;
    if (rule->algorithm >= algorithms || rule->protocol >= protocols) continue;
    float* cost = &costs[rule->algorithm * protocols + rule->protocol];
    if (*cost > 0 && !is_lossy_ring(rule, *cost, costs, algorithms * protocols)) *cost = 0;
  }
  return 0;
}

static int finalize(void* context) {
  (void)context;
  return 0;
}

typedef int get_coll_info_function(void*, int, size_t, int, float**, int, int, int, int*);

// For NCCL 2.24 to 2.27.
const struct tuner_v4 {
  const char* name;
  int (*init)(size_t, size_t, void (*)(void), void**);
  get_coll_info_function* get_coll_info;
  int (*destroy)(void*);
} ncclTunerPlugin_v4 = {"ranksweep", init_v4, get_coll_info, finalize};

// For 2.28 and 2.29, and for 2.30, which added the last field and lets it be null.
const struct tuner_v6 {
  const char* name;
  int (*init)(void**, uint64_t, size_t, size_t, void (*)(void), void*, void*);
  get_coll_info_function* get_coll_info;
  int (*finalize)(void*);
  void (*get_chunk_size)(void);
} ncclTunerPlugin_v5 = {"ranksweep", init_v5, get_coll_info, finalize, NULL},
  ncclTunerPlugin_v6 = {"ranksweep", init_v5, get_coll_info, finalize, NULL};
)";

}  // namespace

std::optional<int> nccl_nodes_of(const TuningRule& rule, const Tuning& tuning) {
  if (rule.nccl_nodes) return rule.nccl_nodes;
  // Several hosts may be any number of NVLink domains. One host is one node, unless its ranks
  // share GPUs or one of these variables makes NCCL take it apart.
  const Environment& environment = tuning.environment;
  const auto is_set = [&](const std::string& name) {
    return environment.variables.contains(name) || tuning.settings.contains("env " + name);
  };
  if (tuning.settings.contains("share_gpus") || is_set("NCCL_HOSTID") || is_set("NCCL_SHM_DISABLE"))
    return std::nullopt;
  // Under --split, the rule's world size is that of a group, and not of the job that ran it.
  const bool is_split = tuning.settings.contains("split");
  std::set<std::string> hosts;
  for (const RankPlacement& place : environment.ranks) {
    if (is_split || place.world_size == rule.world_size) hosts.insert(place.host);
  }
  if (hosts.empty()) hosts.insert(environment.hosts.begin(), environment.hosts.end());
  return hosts.size() == 1 ? std::optional(1) : std::nullopt;
}

void write_nccl_plugin(std::ostream& out, const Tuning& tuning, const LibraryRules& rules) {
  out << "// " << comment_text(tuned_on(tuning)) << '\n' << plugin_before_rules;
  for (const auto& [menu, by_world_size] : rules) {
    for (const auto& [ranks, table] : by_world_size) {
      for (const TuningRule* rule : table) {
        const std::optional<int> nodes = nccl_nodes_of(*rule, tuning);
        if (!nodes || algorithm_of(*rule).empty()) continue;
        out << fmt::format("    {{{}, {}, {}, {}, {}, {}}},{}\n", ranks, *nodes,
                           to_string(menu->collective), rule->from, rule->to,
                           replace_all(algorithm_of(*rule), "/", ", "), remark_on(*rule, "//"));
      }
    }
  }
  out << plugin_after_rules;
}

}  // namespace ranksweep

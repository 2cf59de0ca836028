// Loads a tuner plugin and calls it as NCCL does.
// Usage: tuner_driver PLUGIN VERSION
// Each line of input is a call: ranks, nodes, collective, bytes, and the 21 costs of NCCL's table.
// Each line of output has the channels and the costs after that call.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { algorithms = 7, protocols = 3 };

typedef void (*logger)(int, unsigned long, const char*, int, const char*, ...);

struct tuner {
  const char* name;
  union {
    int (*v4)(size_t, size_t, logger, void**);
    int (*v5)(void**, uint64_t, size_t, size_t, logger, void*, void*);
  } init;
  int (*get_coll_info)(void*, int, size_t, int, float**, int, int, int, int*);
  int (*finalize)(void*);
  /// From version 6 on.
  void* get_chunk_size;
};

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int version = atoi(argv[2]);
  char symbol[32];
  snprintf(symbol, sizeof symbol, "ncclTunerPlugin_v%d", version);
  void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  const struct tuner* tuner = plugin != NULL ? dlsym(plugin, symbol) : NULL;
  if (tuner == NULL || (version >= 6 && tuner->get_chunk_size != NULL)) return 3;

  size_t ranks, nodes, bytes;
  int collective;
  while (scanf("%zu %zu %d %zu", &ranks, &nodes, &collective, &bytes) == 4) {
    float costs[algorithms * protocols];
    for (int i = 0; i < algorithms * protocols; ++i) {
      if (scanf("%f", &costs[i]) != 1) return 2;
    }
    void* context = NULL;
    int channels = 0;
    // With no constants to change, a plugin that changed them would crash.
    if ((version == 4 ? tuner->init.v4(ranks, nodes, NULL, &context)
                      : tuner->init.v5(&context, 7, ranks, nodes, NULL, NULL, NULL)) != 0 ||
        tuner->get_coll_info(context, collective, bytes, 1, (float**)costs, algorithms, protocols,
                             0, &channels) != 0 ||
        tuner->finalize(context) != 0)
      return 4;
    printf("%d", channels);
    for (int i = 0; i < algorithms * protocols; ++i) printf(" %g", costs[i]);
    printf("\n");
  }
  return 0;
}

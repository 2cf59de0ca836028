#include <ranksweep/device/portable.h>

using namespace ranksweep::device;

// Removes these bytes from every cache of every core.
RANKSWEEP_KERNEL void evict(const char* memory, size_t bytes) {
  constexpr size_t line = 64;
  for (size_t offset = 0; offset < bytes; offset += line) {
#if defined(__CLFLUSHOPT__)
    asm volatile("clflushopt %0" ::"m"(memory[offset]) : "memory");
#elif defined(__x86_64__)
    asm volatile("clflush %0" ::"m"(memory[offset]) : "memory");
#else
    asm volatile("dc civac, %0" ::"r"(memory + offset) : "memory");
#endif
  }
#if defined(__x86_64__)
  asm volatile("mfence" ::: "memory");
#else
  asm volatile("dsb sy" ::: "memory");
#endif
}

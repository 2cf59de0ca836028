#include <ranksweep/device/random.h>

using namespace ranksweep::device;

// The type is an argument, since the launcher cannot know which ones a set-up will ask for.
RANKSWEEP_KERNEL void fill_normal(void* buffer, size_t count, int type, uint64 key, int rank) {
  const Random random(key, rank);
  with_type(type, [&](auto element) {
    using T = decltype(element);
    T* elements = static_cast<T*>(buffer);
    for_each_index(count, [=](size_t i) { elements[i] = random.element<T>(i); });
  });
}

#include "tests/sim/device/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/settings.hpp"

namespace sim {
namespace {

constexpr std::size_t slot_count = 1 << 14;
constexpr std::size_t file_granule = 1 << 16;
constexpr std::size_t poisoned_end_bytes = 16 << 20;

struct Slot {
  Region region;
  Export backing;
  int opens;
};

// Kernels read slots without the lock. A slot is filled before work that uses it is queued, and
// emptied only when the streams are idle.
std::array<Slot, slot_count> slots;

struct Heap {
  std::mutex mutex;
  // One sparse file backs all of a process's allocations, so they cost no descriptors.
  SharedFile file = SharedFile::create();
  std::size_t file_size = 0;
  std::size_t next_slot = 0;
  std::map<int, std::size_t> used;
  std::map<std::uint64_t, Region> pinned;
};

Heap& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

// Slots are taken in rotation, so that a stale pointer stays invalid for as long as possible.
Slot& fill_slot(const Export& backing, Place place) {
  for (std::size_t tried = 0; tried < slot_count; ++tried) {
    const auto index = heap().next_slot++ % slot_count;
    if (slots[index].region.place != Place::nowhere) continue;
    const Region region{(first_device_slot + index) << slot_shift, backing.size,
                        backing.file.map(backing.offset, backing.size), place};
    return slots[index] = {region, backing, 1};
  }
  throw Failure(CUDA_ERROR_OUT_OF_MEMORY, "too many live allocations");
}

void empty_slot(Slot& slot) {
  munmap(slot.region.data, slot.region.size);
  slot = {};
}

Slot& slot_at(std::uint64_t address, Place place) {
  const auto index = (address >> slot_shift) - first_device_slot;
  require(index < slot_count && slots[index].region.base == address &&
              slots[index].region.place == place,
          CUDA_ERROR_INVALID_VALUE, "the pointer is not the base of a live allocation of its kind");
  return slots[index];
}

std::size_t whole_granules(std::size_t bytes) {
  return (bytes + file_granule - 1) / file_granule * file_granule;
}

// Only the ends of a large allocation are written, so that untouched gigabytes cost nothing.
void poison(const Region& region) {
  const auto head = std::min(region.size, poisoned_end_bytes);
  const auto tail = std::min(region.size - head, poisoned_end_bytes);
  std::memset(region.data, poison_byte, head);
  std::memset(region.data + region.size - tail, poison_byte, tail);
}

}  // namespace

Region find_region(std::uint64_t address) {
  const auto index = (address >> slot_shift) - first_device_slot;
  if (index < slot_count) return slots[index].region;
  const std::lock_guard lock(heap().mutex);
  auto after = heap().pinned.upper_bound(address);
  if (after == heap().pinned.begin() || !(--after)->second.holds(address, 1)) return {};
  return after->second;
}

std::uint64_t allocate_device(int gpu, std::size_t bytes) {
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of zero bytes");
  Heap& state = heap();
  const std::lock_guard lock(state.mutex);
  require(bytes <= settings().memory_bytes - state.used[gpu] && bytes >> slot_shift == 0,
          CUDA_ERROR_OUT_OF_MEMORY);
  const Export backing{state.file, state.file_size, bytes, gpu};
  state.file_size += whole_granules(bytes);
  state.file.resize(state.file_size);
  const Region region = fill_slot(backing, Place::device).region;
  state.used[gpu] += bytes;
  poison(region);
  return region.base;
}

void free_device(std::uint64_t address) {
  const std::lock_guard lock(heap().mutex);
  Slot& slot = slot_at(address, Place::device);
  heap().used[slot.backing.gpu] -= slot.backing.size;
  heap().file.discard(slot.backing.offset, whole_granules(slot.backing.size));
  empty_slot(slot);
}

std::size_t allocated_bytes(int gpu) {
  const std::lock_guard lock(heap().mutex);
  return heap().used[gpu];
}

std::set<std::uint64_t>& shareable_allocations() {
  static std::set<std::uint64_t> all;
  return all;
}

void* allocate_pinned(std::size_t bytes) {
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of zero bytes");
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(data != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  const Region region{reinterpret_cast<std::uint64_t>(data), bytes, static_cast<std::byte*>(data),
                      Place::pinned_host};
  poison(region);
  const std::lock_guard lock(heap().mutex);
  heap().pinned[region.base] = region;
  return data;
}

void free_pinned(void* pointer) {
  const std::lock_guard lock(heap().mutex);
  const auto entry = heap().pinned.extract(reinterpret_cast<std::uint64_t>(pointer));
  require(!entry.empty(), CUDA_ERROR_INVALID_VALUE, "the pointer is not from cuMemHostAlloc");
  munmap(pointer, entry.mapped().size);
}

Export export_allocation(std::uint64_t address) {
  const std::lock_guard lock(heap().mutex);
  return slot_at(address, Place::device).backing;
}

std::uint64_t open_export(const Export& exported) {
  const std::lock_guard lock(heap().mutex);
  for (Slot& slot : slots) {
    if (slot.backing.file.pid != exported.file.pid || slot.backing.offset != exported.offset) {
      continue;
    }
    ++slot.opens;
    return slot.region.base;
  }
  return fill_slot(exported, Place::peer).region.base;
}

void close_export(std::uint64_t address) {
  const std::lock_guard lock(heap().mutex);
  Slot& slot = slot_at(address, Place::peer);
  if (--slot.opens == 0) empty_slot(slot);
}

}  // namespace sim

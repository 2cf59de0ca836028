#pragma once

#include <cstddef>
#include <cstdint>
#include <set>

#include "tests/sim/device/shared_file.hpp"

namespace sim {

// A device address is a slot number and an offset. Slots lie above every host address, so the host
// crashes if it follows a device pointer, and an overrun never reaches another allocation.
inline constexpr int slot_shift = 40;
inline constexpr std::uint64_t first_device_slot = 0x400;

enum class Place { nowhere, device, peer, pinned_host, on_chip };

struct Region {
  std::uint64_t base = 0;
  std::size_t size = 0;
  std::byte* data = nullptr;
  Place place = Place::nowhere;

  bool holds(std::uint64_t address, std::size_t bytes) const {
    return address - base < size && bytes <= size - (address - base);
  }
  bool behind_l2() const { return place == Place::device || place == Place::peer; }
};

// What an IPC handle holds.
struct Export {
  SharedFile file;
  std::size_t offset;
  std::size_t size;
  int gpu;
};

// The allocation that an address belongs to; an empty region if there is none.
Region find_region(std::uint64_t address);

std::uint64_t allocate_device(int gpu, std::size_t bytes);
void free_device(std::uint64_t address);
std::size_t allocated_bytes(int gpu);

/// Those that a window can be made of, by any copy of NCCL in the process.
std::set<std::uint64_t>& shareable_allocations();

void* allocate_pinned(std::size_t bytes);
void free_pinned(void* pointer);

Export export_allocation(std::uint64_t address);
std::uint64_t open_export(const Export& exported);
void close_export(std::uint64_t address);

}  // namespace sim

#pragma once

#include <cstddef>
#include <cstdint>

#include "tests/sim/device/graph.hpp"

// Memory from ncclMemAlloc, and what communicators have registered of it.
namespace sim::nccl {

class Communicator;

void* allocate(std::size_t bytes);
void release(void* memory);
bool is_allocated(std::uint64_t address);

// Returns a handle.
void* add_registration(const Communicator& owner, void* memory, std::size_t bytes, bool is_window);
void remove_registration(const Communicator& owner, void* handle, bool is_window);
// Those that cover the address cannot be removed while the graph lives.
void hold_registrations(const Communicator& owner, std::uint64_t address, Graph& graph);
bool is_in_window(const Communicator& owner, std::uint64_t address);

}  // namespace sim::nccl

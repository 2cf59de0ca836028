#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "tests/sim/device/failure.hpp"

namespace sim {

// The live objects behind one type of opaque handle. Handles are never reused, so use after
// destruction is always an error.
template <class Handle, class Object>
class Handles {
 public:
  static Handle add(std::shared_ptr<Object> object) {
    const std::lock_guard lock(table().mutex);
    const auto handle = reinterpret_cast<Handle>(table().next);
    // Real handles are aligned pointers, and torch takes an odd stream for one of its own pool.
    table().next += alignof(std::max_align_t);
    table().objects[handle] = std::move(object);
    return handle;
  }

  static std::shared_ptr<Object> get(Handle handle) {
    const std::lock_guard lock(table().mutex);
    const auto found = table().objects.find(handle);
    require(found != table().objects.end(), CUDA_ERROR_INVALID_HANDLE,
            "a null, destroyed or unknown handle");
    return found->second;
  }

  static std::shared_ptr<Object> remove(Handle handle) {
    auto object = get(handle);
    const std::lock_guard lock(table().mutex);
    table().objects.erase(handle);
    return object;
  }

  static std::vector<std::shared_ptr<Object>> all() {
    const std::lock_guard lock(table().mutex);
    std::vector<std::shared_ptr<Object>> objects;
    for (const auto& entry : table().objects) objects.push_back(entry.second);
    return objects;
  }

 private:
  struct Table {
    std::mutex mutex;
    std::uintptr_t next = 0x100;
    std::map<Handle, std::shared_ptr<Object>> objects;
  };

  static Table& table() {
    static auto* const instance = new Table;
    return *instance;
  }
};

}  // namespace sim

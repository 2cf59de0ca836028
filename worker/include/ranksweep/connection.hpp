#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <ranksweep/step.hpp>

namespace ranksweep {

/// What a workload's `connect` and `disconnect` work with.
class Connection {
 public:
  /// For the world, or with the communicator and the peers of a group.
  virtual const Native& native() const = 0;
  virtual const Native& native(Group group) const = 0;

  /// What each rank of the world has passed, through host memory. All ranks call it equally often;
  /// if one has left its hook instead, this ends the others' hooks too.
  virtual std::vector<std::string> all_gather_bytes(std::string_view bytes) const = 0;
  template <typename T>
  std::vector<T> all_gather(const T& local) const {
    static_assert(std::is_trivially_copyable_v<T>, "for anything else, use all_gather_bytes");
    std::vector<T> all;
    T value = local;
    for (const std::string& bytes :
         all_gather_bytes({reinterpret_cast<const char*>(&local), sizeof local})) {
      if (bytes.size() != sizeof value) refuse_size(sizeof value, bytes.size());
      std::memcpy(&value, bytes.data(), sizeof value);
      all.push_back(value);
    }
    return all;
  }

  [[noreturn]] static void skip(const std::string& reason);

 protected:
  ~Connection() = default;

 private:
  [[noreturn]] static void refuse_size(std::size_t local, std::size_t other);
};

using ConnectionHook = std::function<void(const Connection&)>;

}  // namespace ranksweep

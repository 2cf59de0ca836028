#pragma once

#include <string_view>
#include <utility>

#include <ranksweep/value.hpp>

namespace ranksweep {

enum class Backend { cuda, host };

std::string_view to_string(Backend backend);

/// One point of a sweep. It is the same in the launcher and on every rank.
class Case {
 public:
  Case(Backend backend, int world_size, Params params)
      : backend_(backend), world_size_(world_size), params_(std::move(params)) {}

  Backend backend() const { return backend_; }
  int world_size() const { return world_size_; }
  const Params& params() const { return params_; }

  template <typename T>
  T param(std::string_view name) const {
    return params_.at(name).as<T>();
  }

 private:
  Backend backend_;
  int world_size_;
  Params params_;
};

}  // namespace ranksweep

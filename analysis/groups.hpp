#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace ranksweep {

/// A map that keeps its keys in the order they first came, which is the order a reader expects.
template <typename T>
class Groups {
 public:
  T& operator[](const std::string& key) {
    const auto [place, is_new] = places_.try_emplace(key, entries_.size());
    if (is_new) entries_.emplace_back(key, T{});
    return entries_[place->second].second;
  }

  /// Null when there is no such key.
  const T* find(const std::string& key) const {
    const auto place = places_.find(key);
    return place == places_.end() ? nullptr : &entries_[place->second].second;
  }

  std::vector<std::string> keys() const {
    std::vector<std::string> all;
    all.reserve(entries_.size());
    for (const auto& entry : entries_) all.push_back(entry.first);
    return all;
  }

  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  std::size_t size() const { return entries_.size(); }

 private:
  std::map<std::string, std::size_t> places_;
  std::vector<std::pair<std::string, T>> entries_;
};

}  // namespace ranksweep

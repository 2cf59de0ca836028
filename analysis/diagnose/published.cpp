#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/survey.hpp"

namespace ranksweep {
namespace {

struct PublishedRate {
  const char* model;
  bool is_pcie;
  /// As an observation names it. "N" stands for any number of hosts.
  const char* test;
  const char* text;
  const char* source;
  /// In GB/s; 0 where it also depends on a network or on a bridge that a host may lack.
  double rate = 0;
};

constexpr const char* azure_checks = "Azure's node health checks";
constexpr const char* azure_levels = "Azure's SKU baselines";
constexpr const char* nccl_maintainer = "NCCL's maintainer, in nccl-tests issue 212";
constexpr const char* xxrjun = "xxrjun/nccl-tests-cluster";

// clang-format off
constexpr PublishedRate known_rates[]{
    {"V100", false, "all_reduce on 8 GPUs", "a minimum of 110 at 8 GiB", azure_checks, 110},
    {"A100", false, "all_reduce on 8 GPUs", "a minimum of 228 at 8 or 16 GiB", azure_checks, 228},
    {"A100", true, "all_reduce on 2 GPUs", "a minimum of 193", azure_checks},
    {"A100", true, "all_reduce on 4 GPUs", "a minimum of 25", azure_checks},
    {"H100 NVL", false, "all_reduce on 2 GPUs", "a minimum of 208", azure_checks},
    {"H100", false, "all_reduce on 8 GPUs", "a minimum of 460 at 16 GiB", azure_checks, 460},
    {"H100", false, "all_reduce on 8 GPUs", "about 480 with NVLS, and 370 with a ring", nccl_maintainer, 370},
    {"H100", false, "all_gather on 8 GPUs", "362", xxrjun, 362},
    {"H100", false, "reduce_scatter on 8 GPUs", "364", xxrjun, 364},
    {"H100", false, "alltoall on 8 GPUs", "348", xxrjun, 348},
    {"H200", false, "all_reduce on 8 GPUs", "a minimum of 431 at 16 GiB", azure_checks, 431},
    {"H100", false, "all_reduce on N x 8 GPUs", "450 with SHARP; Azure warns below 400 and drains below 300", azure_levels},
    {"GB300", false, "all_reduce on N x 4 GPUs", "937 within a rack; Azure warns below 800 and drains below 600", azure_levels},
    {"GB300", false, "all_reduce on N x 4 GPUs", "200 over InfiniBand alone; Azure warns below 180 and drains below 150", azure_levels}};
// clang-format on

std::vector<PublishedRate> rates_for(const Observation& like) {
  const auto names = [&](std::string_view word) {
    return like.model.find(word) != std::string::npos;
  };
  std::vector<PublishedRate> rates;
  for (const PublishedRate& known : known_rates) {
    const bool is_that_card = names(known.model) && names("PCI") == known.is_pcie &&
                              (!names("NVL") || std::string_view(known.model).ends_with("NVL"));
    if (is_that_card &&
        like.test == replace_all(known.test, "N x", fmt::format("{} x", like.ends.size())))
      rates.push_back(known);
  }
  return rates;
}

}  // namespace

std::vector<std::string> published_rates(const Observation& like) {
  std::vector<std::string> lines;
  for (const PublishedRate& known : rates_for(like)) {
    lines.push_back(fmt::format(
        "{} (GB/s on {}, by nccl-tests at large sizes, eager and averaged over ranks; {})",
        known.text, known.model, known.source));
  }
  return lines;
}

std::optional<double> lowest_published_rate(const Observation& like) {
  std::optional<double> lowest;
  for (const PublishedRate& known : rates_for(like)) {
    if (known.rate > 0) lowest = std::min(known.rate, lowest.value_or(known.rate));
  }
  return lowest;
}

}  // namespace ranksweep

#include "launcher/sweep/variants.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/nccl_programs.hpp"
#include "core/program.hpp"

namespace ranksweep {
namespace {

std::vector<std::string> variant_names(const BenchmarkDefinition& benchmark, Backend backend) {
  std::vector<std::string> names;
  for (const Variant& variant : benchmark.variants) names.push_back(variant_name(variant, backend));
  return names;
}

bool has_library_variant(const BenchmarkDefinition& benchmark) {
  return std::ranges::count(benchmark.variants, library_variant, &Variant::name) > 0;
}

/// Those of the selection's names that are meant for this benchmark.
std::vector<std::string> requested_names(const BenchmarkDefinition& benchmark,
                                         const Selection& selection, Backend backend) {
  std::vector<std::string> names;
  for (const Variant& variant : benchmark.variants) {
    const bool is_default = std::ranges::count(variant.default_on, backend) > 0 &&
                            (!selection.keeps_to_common_variants || variant.default_on.size() > 1);
    if (selection.variants.empty() && is_default) names.push_back(variant_name(variant, backend));
  }
  const std::vector<std::string> own = variant_names(benchmark, backend);
  for (std::string name : selection.variants) {
    if (const std::string stem = stem_of_variant(name, own); stem == library_variant)
      name.replace(0, stem.size(), variant_name({.name = library_variant}, backend));
    // Of several benchmarks each takes the names it has, but the wrong library is always a mistake.
    const std::string stem = stem_of_variant(name, own);
    const bool is_mistake =
        stem == (backend == Backend::cuda ? "mpi" : "nccl") && has_library_variant(benchmark);
    if (is_mistake || std::ranges::count(own, stem) > 0) names.push_back(std::move(name));
  }
  return names;
}

/// A name, taken apart.
struct VariantRequest {
  const Variant* variant;
  /// The values that each tunable may take: one, or all.
  std::vector<SweptAxis> tunables = {};
  std::optional<std::string> label = {};
};

void pin_tunable(VariantRequest& request, const std::string& setting, Backend backend) {
  const std::string& variant = request.variant->name;
  if (request.tunables.empty())
    throw Error("{} has no tunable on the {} back end", variant, to_string(backend));
  const std::vector<std::string> parts = split(setting, '=');
  if (parts.size() != 2)
    throw Error("bad tunable '{}' for {}; valid: NAME=VALUE", setting, variant);
  std::vector<std::string_view> names;
  for (const SweptAxis& tunable : request.tunables) names.emplace_back(tunable.name);
  SweptAxis& pinned = request.tunables[index_of_name("tunable of " + variant, parts[0], names)];
  const Values& all =
      std::ranges::find(request.variant->tunables, pinned.name, &Tunable::name)->values;
  pinned.values = parse_axis_values({.name = pinned.name, .full = all, .allowed = all}, parts[1]);
}

VariantRequest parse_request(const std::string& name, const BenchmarkDefinition& benchmark,
                             Backend backend, bool spans_tunables) {
  const std::string stem = stem_of_variant(name, variant_names(benchmark, backend));
  VariantRequest request{&find_variant(benchmark, stem, backend)};
  for (const auto& [own, values, backends] : request.variant->tunables) {
    if (std::ranges::count(backends, backend) > 0)
      request.tunables.push_back({own, spans_tunables ? values : Values{values.front()}});
  }
  const std::size_t at = name.find('@', stem.size());
  if (at != std::string::npos) request.label = name.substr(at + 1);
  const std::vector<std::string> settings = split(name.substr(stem.size(), at - stem.size()), ':');
  for (const std::string& setting : std::span(settings).subspan(1))
    pin_tunable(request, setting, backend);
  return request;
}

std::vector<ChosenVariant> configurations(const VariantRequest& request, Backend backend) {
  double count = 1;
  for (const SweptAxis& tunable : request.tunables) count *= double(tunable.values.size());
  if (count > max_rows)
    throw Error("{} has more than {} configurations", request.variant->name, max_rows);
  const Params defaults = with_tunables({}, *request.variant, {});
  std::vector<ChosenVariant> all;
  for (Params& config : combinations(request.tunables)) {
    std::string name = variant_name(*request.variant, backend);
    for (const auto& [tunable, value] : config) {
      if (value != defaults.at(tunable)) name += fmt::format(":{}={}", tunable, value.text());
    }
    all.push_back({request.variant, std::move(name), std::move(config)});
  }
  return all;
}

Rival algorithm_as_rival(const std::string& algorithm) {
  return {.label = algorithm, .library = {.algorithm = algorithm}};
}

std::vector<Rival> rivals_in(const BenchmarkDefinition& benchmark, const Selection& selection,
                             Backend backend) {
  std::vector<Rival> rivals = selection.rivals;
  const AlgorithmMenu* menu =
      find_menu(backend, shape_of_program(benchmark.name).value_or(Collective::all_reduce));
  for (const std::string& typed : selection.algorithms) {
    std::vector<std::string> names;
    if (lower_case(typed) != "all") names = {parse_algorithm(backend, typed)};
    if (names.empty() && menu != nullptr) names = menu->algorithms;
    for (const std::string& name : names) {
      if (std::ranges::count(selection.rivals, name, &Rival::label) > 0)
        throw Error("the label '{}' is also an --algorithm; choose another", name);
      if (std::ranges::count(rivals, name, &Rival::label) == 0)
        rivals.push_back(algorithm_as_rival(name));
    }
  }
  return rivals;
}

Rival rival_labelled(const std::string& label, const Selection& selection, Backend backend) try {
  const auto known = std::ranges::find(selection.rivals, label, &Rival::label);
  return known != selection.rivals.end() ? *known
                                         : algorithm_as_rival(parse_algorithm(backend, label));
} catch (const Error& error) {
  throw Error("no --kernel-dir or --nccl-lib has the label '{}', and it is an {}", label,
              error.what());
}

ChosenVariant as_rival(ChosenVariant chosen, Rival rival, Backend backend) {
  LibraryChoice& library = rival.library;
  if (library != LibraryChoice{}) refuse_library_choice_in_python();
  if (!library.path.empty() && backend != Backend::cuda)
    throw Error("the --nccl-lib of '{}' needs the cuda back end", rival.label);
  if (!library.algorithm.empty()) library.algorithm = parse_algorithm(backend, library.algorithm);
  chosen.name += "@" + rival.label;
  chosen.rival = std::move(rival);
  return chosen;
}

/// Where the library is a variant of its own, the others are taken not to call it.
Rival bearing_on(const Variant& variant, const BenchmarkDefinition& benchmark, Rival rival) {
  if (!has_library_variant(benchmark)) return rival;
  if (!is_call_of_library(variant)) rival.library.path.clear();
  if (variant.name != library_variant) rival.library.algorithm.clear();
  return rival;
}

}  // namespace

std::vector<ChosenVariant> choose_variants(const BenchmarkDefinition& benchmark,
                                           const Selection& selection, Backend backend) {
  const std::vector<Rival> rivals = rivals_in(benchmark, selection, backend);
  std::vector<ChosenVariant> chosen;
  for (const std::string& name : requested_names(benchmark, selection, backend)) {
    const VariantRequest request =
        parse_request(name, benchmark, backend, selection.spans_tunables);
    if (request.label && selection.compares_rivals)
      throw Error("--variant {} names a rival, but ab's rivals are --old and --new", name);
    for (const ChosenVariant& plain : configurations(request, backend)) {
      if (request.label) {
        chosen.push_back(
            as_rival(plain, rival_labelled(*request.label, selection, backend), backend));
        continue;
      }
      if (!selection.compares_rivals) chosen.push_back(plain);
      for (const Rival& rival : rivals) {
        ChosenVariant next = as_rival(plain, bearing_on(*plain.variant, benchmark, rival), backend);
        next.needs_override = !selection.compares_rivals && next.rival.library == LibraryChoice{};
        if (!next.needs_override || !rival.kernel_directories.empty())
          chosen.push_back(std::move(next));
      }
    }
  }
  return chosen;
}

ChosenVariant variant_named(const std::string& name, const BenchmarkDefinition& benchmark,
                            const Selection& selection, Backend backend) {
  const VariantRequest request = parse_request(name, benchmark, backend, false);
  ChosenVariant plain = configurations(request, backend).front();
  if (!request.label) return plain;
  return as_rival(std::move(plain), rival_labelled(*request.label, selection, backend), backend);
}

bool is_optional(const ChosenVariant& chosen, const Selection& selection) {
  if (chosen.rival.library.algorithm.empty())
    return chosen.variant->name == "nccl_symmetric" && selection.variants.empty();
  // A rule of `tune` carries no warning, so naming the algorithm makes no difference there.
  return selection.spans_tunables ||
         std::ranges::count(selection.algorithms, "all", lower_case) > 0;
}

std::string stem_of_variant(const std::string& name, const std::vector<std::string>& known) {
  std::size_t end = name.size();
  for (const std::size_t first = name.find_first_of(":@");
       first < end && std::ranges::count(known, name.substr(0, end)) == 0;) {
    end = name.find_last_of(":@", end - 1);
  }
  return name.substr(0, end);
}

bool is_call_of_library(const Variant& variant) {
  return variant.name == library_variant || variant.name.starts_with("nccl_");
}

void refuse_library_choice_in_python() {
  if (!this_program().is_interpreted()) return;
  throw Error(
      "a Python benchmark calls the NCCL that it loads; for another, set LD_PRELOAD, and for an "
      "algorithm, --env NCCL_ALGO");
}

}  // namespace ranksweep

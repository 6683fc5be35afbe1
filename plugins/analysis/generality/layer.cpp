#include "layer.hpp"

#include <strata/core/random.hpp>

#include <numeric>

namespace generality {

struct LayerStudy::Mean {
  double sum = 0;
  double count = 0;

  void add(double value) {
    if (!std::isnan(value)) {
      sum += value;
      count += 1;
    }
  }
  void remove(const Mean& part) {
    sum -= part.sum;
    count -= part.count;
  }
  std::optional<double> value() const {
    return count > 0 ? std::optional(sum / count) : std::nullopt;
  }
};

struct LayerStudy::Means {
  explicit Means(std::size_t distances) : apart(distances), across(distances) {}

  void remove(const Means& part) {
    self.remove(part.self);
    untrained.remove(part.untrained);
    for (std::size_t i = 0; i < apart.size(); ++i) {
      apart[i].remove(part.apart[i]);
      across[i].remove(part.across[i]);
    }
  }

  /// The mean over Δ > 0 of `change` of (ρ_0 − ρ_Δ) / ρ_0. Empty if any distance has no pairs.
  static std::optional<double> mean_change(const std::vector<Mean>& by_distance,
                                           double (*change)(double)) {
    const double rho_0 = by_distance.front().value().value_or(0);
    Mean mean;
    for (const Mean& rho : std::span(by_distance).subspan(1)) {
      if (rho_0 <= 0 || !rho.value()) {
        return std::nullopt;
      }
      mean.add(change((rho_0 - *rho.value()) / rho_0));
    }
    return mean.value();
  }
  std::optional<double> drop(bool is_distance) const {
    return mean_change(across, [](double change) { return change; }).transform([&](double fall) {
      return is_distance ? -fall : fall;
    });
  }

  Mean self, untrained;
  std::vector<Mean> apart;  ///< By distance, over pairs of different networks.
  std::vector<Mean> across; ///< The same, without pairs of one replicate.
};

namespace {

std::optional<double> ratio(std::optional<double> above, std::optional<double> below) {
  return above && below > 0 ? std::optional(*above / *below) : std::nullopt;
}

} // namespace

LayerStudy::LayerStudy(const Design& design, bool is_distance)
    : design_(design), is_distance_(is_distance), rho_(design.networks() * design.networks(), NAN),
      untrained_(design.networks(), NAN) {}

LayerStudy::Means LayerStudy::sums(std::optional<std::size_t> replicate) const {
  Means means(design_.distances.size());
  const std::size_t count = design_.networks();
  for (std::size_t a = 0; a < count; ++a) {
    if (replicate && design_.replicate_of[a] != replicate) {
      continue;
    }
    means.self.add(rho_[a * count + a]);
    means.untrained.add(untrained_[a]);
    for (std::size_t b = 0; b < count; ++b) {
      const std::size_t distance = design_.distance(a, b);
      const bool is_across = design_.replicate_of[a] != design_.replicate_of[b];
      if (a != b) {
        means.apart[distance].add(rho_[a * count + b]);
      }
      if (is_across) {
        means.across[distance].add(rho_[a * count + b]);
      }
      if (is_across && replicate) { // No turn of the outer loop has b.
        means.apart[distance].add(rho_[b * count + a]);
        means.across[distance].add(rho_[b * count + a]);
      }
    }
  }
  return means;
}

Jackknifed LayerStudy::jackknife(const Statistic& statistic) const {
  const Means whole = sums(std::nullopt);
  Jackknifed found{statistic(whole)};
  for (std::size_t replicate = 0; replicate < design_.replicates; ++replicate) {
    Means rest = whole;
    rest.remove(sums(replicate));
    const std::optional<double> part = statistic(rest);
    if (!found.value || !part) {
      return {found.value};
    }
    found.parts.push_back(*part);
  }
  return found;
}

Jackknifed LayerStudy::self() const {
  return jackknife([](const Means& means) { return means.self.value(); });
}

Jackknifed LayerStudy::at_distance(std::size_t distance) const {
  return jackknife([&](const Means& means) { return means.apart[distance].value(); });
}

Jackknifed LayerStudy::reproducibility() const {
  if (is_distance_) { // A network is 0 from itself, which gives no scale.
    return {};
  }
  return jackknife(
      [](const Means& means) { return ratio(means.apart.front().value(), means.self.value()); });
}

Jackknifed LayerStudy::specificity() const {
  return jackknife([](const Means& means) {
    return Means::mean_change(means.apart, [](double change) { return std::abs(change); });
  });
}

Jackknifed LayerStudy::drop() const {
  return jackknife([&](const Means& means) { return means.drop(is_distance_); });
}

Jackknifed LayerStudy::untrained_likeness() const {
  // A layer that training left as it was is at no distance, and its likeness would be infinite.
  constexpr double most = 100;
  return jackknife([&](const Means& means) {
    const std::optional<double> untrained = means.untrained.value();
    const std::optional<double> rho_0 = means.apart.front().value();
    if (is_distance_ && untrained && rho_0) {
      return ratio(rho_0, std::max(*untrained, *rho_0 / most));
    }
    return ratio(untrained, rho_0);
  });
}

std::optional<double> LayerStudy::drop_with(const std::vector<std::size_t>& networks) const {
  Means means(design_.distances.size());
  for (std::size_t a = 0; a < networks.size(); ++a) {
    const double* row = &rho_[networks[a] * networks.size()];
    for (std::size_t b = 0; b < networks.size(); ++b) {
      if (design_.replicate_of[a] != design_.replicate_of[b]) {
        means.across[design_.distance(a, b)].add(row[networks[b]]);
      }
    }
  }
  return means.drop(is_distance_);
}

std::optional<double> LayerStudy::p_value(bool are_independent) const {
  // Enough to resolve a p-value that is corrected for many layers, and fewer for large studies.
  constexpr std::size_t most_trials = 9999;
  constexpr std::size_t fewest_trials = 999;
  constexpr std::size_t pairs_to_visit = 20'000'000;
  constexpr double rounding = 1e-9;
  std::vector<std::size_t> networks(design_.networks());
  std::ranges::iota(networks, 0);
  const std::optional<double> observed = drop_with(networks);
  if (!observed) {
    return std::nullopt;
  }
  std::vector<std::vector<std::size_t>> groups(are_independent ? 1 : design_.replicates);
  for (const std::size_t network : networks) {
    groups[are_independent ? 0 : design_.replicate_of[network]].push_back(network);
  }
  const std::size_t trials = std::clamp(pairs_to_visit / rho_.size(), fewest_trials, most_trials);
  std::size_t as_large = 1; // The observed arrangement is one of them.
  for (std::size_t trial = 0; trial < trials; ++trial) {
    const Random random = Random(0).stream(trial);
    for (const std::vector<std::size_t>& places : groups) {
      for (std::size_t i = 1; i < places.size(); ++i) {
        std::swap(networks[places[i]], networks[places[random.bits(places[i]) % (i + 1)]]);
      }
    }
    as_large += drop_with(networks).value_or(HUGE_VAL) >= *observed - rounding ? 1 : 0;
  }
  return static_cast<double>(as_large) / static_cast<double>(trials + 1);
}

// Of all ways to deal the networks to the tasks, as many as the tasks have orders keep them
// together.
std::size_t replicates_needed(std::size_t tasks, std::size_t layers, bool are_independent) {
  const auto log_factorial = [](std::size_t n) { return std::lgamma(static_cast<double>(n + 1)); };
  const double enough = std::log(static_cast<double>(layers) / significance) + log_factorial(tasks);
  for (std::size_t seeds = fewest_replicates;; ++seeds) {
    const double ways = are_independent ? log_factorial(tasks * seeds) -
                                              static_cast<double>(tasks) * log_factorial(seeds)
                                        : static_cast<double>(seeds) * log_factorial(tasks);
    if (ways >= enough) {
      return seeds;
    }
  }
}

} // namespace generality

#include <strata/core/words.hpp>
#include <strata/findings/transfer.hpp>

#include <fmt/format.h>

#include <ranges>

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

namespace strata {
namespace {

/// The logarithm of a mean, with what Welch and Satterthwaite need for an interval.
struct LogMean {
  double value = 0;
  double variance = 0;
  double squares_over_degrees = 0; ///< Of the variance's parts.
  bool has_variance = true;

  Reading reading() const {
    if (!has_variance) {
      return {std::exp(value)};
    }
    // No interval is wider than the range of a float, which a figure must hold.
    constexpr double widest = 80;
    const double reach =
        variance > 0 ? reach_at(variance * variance / squares_over_degrees) * std::sqrt(variance)
                     : 0;
    return {std::exp(value), Interval{std::exp(value - std::min(reach, widest)),
                                      std::exp(value + std::min(reach, widest))}};
  }
};

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// Losses are about log-normal, and a few of them understate the spread of their mean. With s² the
// variance of their logarithms, that of the mean's logarithm is s²/n + s⁴/2(n − 1), after Cox.
double relative_variance(const std::vector<double>& values) {
  std::vector<double> logarithms(std::from_range, std::views::transform(values, [](double value) {
                                   return std::log(
                                       std::max<double>(value, std::numeric_limits<float>::min()));
                                 }));
  const auto count = static_cast<double>(values.size());
  const double spread = count * std::pow(Jackknifed::mean_of(logarithms).standard_error(), 2);
  return spread / count + spread * spread / (2 * (count - 1));
}

LogMean log_mean(const Strata& strata) {
  double total = std::numeric_limits<float>::min(); // A classifier's loss can round to 0.
  double count = 0;
  for (const std::vector<double>& values : strata) {
    total += sum_of(values);
    count += static_cast<double>(values.size());
  }
  LogMean mean{.value = std::log(total / count)};
  for (const std::vector<double>& values : strata) {
    if (values.size() < fewest_replicates) {
      mean.has_variance = false;
      break;
    }
    const double part = std::pow(sum_of(values) / total, 2) * relative_variance(values);
    mean.variance += part;
    mean.squares_over_degrees += part * part / static_cast<double>(values.size() - 1);
  }
  return mean;
}

Reading ratio_of_means(const Strata& above, const Strata& below) {
  const LogMean a = log_mean(above);
  const LogMean b = log_mean(below);
  return LogMean{.value = a.value - b.value,
                 .variance = a.variance + b.variance,
                 .squares_over_degrees = a.squares_over_degrees + b.squares_over_degrees,
                 .has_variance = a.has_variance && b.has_variance}
      .reading();
}

std::string ratios_in_words(const LayerScores& scores) {
  std::vector<std::string> ratios;
  for (const Cell& layer : scores.layers) {
    const std::optional<Interval> interval = scores.score(layer).interval;
    if (!interval) {
      return fmt::format("{}nothing can be told from fewer than {} seeds.", verdict_opening(scores),
                         fewest_replicates);
    }
    ratios.push_back(fmt::format("{} to {} at layer {}", to_short_text(interval->low),
                                 to_short_text(interval->high), to_text(layer)));
  }
  constexpr std::size_t most_listed = 6;
  if (ratios.size() > most_listed) {
    std::vector<std::optional<double>> values(
        std::from_range, std::views::transform(scores.layers, [&](const Cell& layer) {
          return scores.score(layer).value;
        }));
    const auto [least, most] = std::ranges::minmax_element(values);
    ratios = {ratios[least - values.begin()] + ", the least",
              ratios[most - values.begin()] + ", the most"};
  }
  return fmt::format("{}another task's layers do worse than the same task's by a factor of {}.",
                     verdict_opening(scores), listed(ratios, ", and "));
}

} // namespace

Reading skewed_mean(const Strata& strata) {
  return log_mean(strata).reading();
}

std::size_t GraftResults::replicates() const {
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  for (const Strata* strata :
       {&selffer_losses, &transfer_losses, &selffer_errors, &transfer_errors}) {
    for (const std::vector<double>& losses : *strata) {
      fewest = std::min(fewest, losses.size());
    }
  }
  return fewest;
}

void outline_transfer(const LayerLimits& limits, LayerScores& scores) {
  limits.check();
  scores.method = "transfer";
  scores.limits = limits;
  scores.is_logarithmic = true;
  scores.add_table(
      "layers", {"specificity", "selffer_loss", "transfer_loss", "selffer_error", "transfer_error"},
      {"verdict"});
}

void score_transfer(const std::vector<GraftResults>& results, bool may_judge, LayerScores& scores) {
  std::size_t replicates = std::numeric_limits<std::size_t>::max();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const GraftResults& grafts = results[i];
    const Reading ratio = grafts.selffer_losses.empty()
                              ? ratio_of_means(grafts.transfer_errors, grafts.selffer_errors)
                              : ratio_of_means(grafts.transfer_losses, grafts.selffer_losses);
    std::vector<Cell> row{scores.layers.at(i)};
    ratio.append_to(row);
    for (const Strata* strata : {&grafts.selffer_losses, &grafts.transfer_losses,
                                 &grafts.selffer_errors, &grafts.transfer_errors}) {
      (strata->empty() ? Reading() : skewed_mean(*strata)).append_to(row);
    }
    row.push_back(may_judge && scores.limits.are_given()
                      ? Cell(to_string(classify_layer(ratio, scores.limits)))
                      : Cell());
    scores.table("layers").add(std::move(row));
    replicates = std::min(replicates, grafts.replicates());
  }
  if (may_judge) {
    scores.content.verdicts = {scores.limits.are_given() ? verdict_by_limits(scores, replicates)
                                                         : ratios_in_words(scores)};
  }
}

} // namespace strata

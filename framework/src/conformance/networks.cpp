#include "conformance/checks.hpp"
#include "conformance/trial.hpp"

#include <strata/core/products.hpp>
#include <strata/graphs/graph.hpp>
#include <strata/network.hpp>

#include <fmt/format.h>

#include <numeric>

namespace strata {
namespace {

/// The network near its own starting weights, and the highest derivatives that it says it carries.
std::pair<Trial, ProbeTerm> trial_of(const AnyStage& stage) {
  const auto value = stage.make_outline(1);
  const Blueprint& blueprint = *dynamic_cast<const Network&>(*value).blueprint;
  const bool takes_images = std::ranges::any_of(
      blueprint.steps(), [](auto& step) { return step.op && step.op->wants_packed_rows(); });
  const Shape input = takes_images ? Shape{2, 17, 16} : Shape{2};
  const std::size_t points = takes_images ? 2 : 19;
  Trial trial(std::make_shared<Architecture>(blueprint, input, 1),
              {points, uniform_values(points * input.size(), 2)});
  // A weight that starts at 0 or 1 would hide a missing term or factor.
  constexpr double disturbance = 0.05;
  const std::vector<double> start = trial.network->initial_weights(Random(1));
  std::ranges::transform(start, uniform_values(start.size(), 3, disturbance), trial.weights.begin(),
                         std::plus());
  trial.batch.graph = std::make_shared<SparseGraph>(
      undirected(points, {{0, 1}, {1, static_cast<std::uint32_t>(points - 1)}}));

  std::size_t highest = max_order;
  for (const auto& node : std::span(trial.network->nodes()).subspan(1)) {
    highest = std::min(highest, node.op->highest_order());
  }
  const std::array<Derivative, max_order + 1> mixed{{{}, {1, 0}, {1, 1}, {2, 1}, {2, 2}}};
  std::vector<Channel> wanted{{{mixed.at(highest), 1}}};
  if (highest >= 2) {
    wanted.push_back({{{2, 0}, 1}, {{0, 2}, 1}});
  }
  return {std::move(trial), ProbeTerm(wanted)};
}

/// A few random directions within a block, so that the cost does not grow with the square of the
/// weights.
std::vector<std::vector<double>> directions_in(const Block& block) {
  constexpr std::size_t count = 4;
  constexpr double reach = 5e-3;
  std::vector<std::vector<double>> directions;
  while (directions.size() < count) {
    directions.push_back(uniform_values(block.size, directions.size(), reach));
  }
  return directions;
}

/// Holds `gradient`, in all weights, against central differences of `function`, block by block.
void require_gradient(Trial& trial, const std::vector<double>& gradient,
                      const std::function<double()>& function) {
  const std::vector<double> start = trial.weights;
  // Differences cannot see a change that is lost in the rounding of the function's value.
  const double noise = 1e-9 * std::abs(function());
  for (const Block& block : Parameters(*trial.network).blocks) {
    if (!block.is_free) {
      continue;
    }
    double largest = 0;
    double worst = 0;
    for (const std::vector<double>& direction : directions_in(block)) {
      std::vector<double> distance{0};
      const double expected = finite_differences(distance, [&] {
        for (std::size_t i = 0; i < block.size; ++i) {
          trial.weights[block.first + i] = start[block.first + i] + distance[0] * direction[i];
        }
        return function();
      })[0];
      const double found =
          std::inner_product(direction.begin(), direction.end(), &gradient[block.first], 0.0);
      largest = std::max(largest, std::abs(expected));
      worst = std::isfinite(found) ? std::max(worst, std::abs(found - expected)) : INFINITY;
    }
    trial.weights = start;
    constexpr double most_error = 1e-4;
    require_at_most(worst == 0 ? 0 : worst / (largest + noise / most_error), most_error,
                    fmt::format("The gradient's relative error in '{}', the op {}, which may also "
                                "come from the input adjoints of a later op,",
                                block.name,
                                to_toml({trial.network->nodes()[block.node].op->description()})));
  }
}

/// Taken twice into one vector, which an op that overwrites its part gets wrong.
void check_gradient(Trial& trial, const Term& term) {
  std::vector<double> gradient(trial.weights.size());
  for (int time = 0; time < 2; ++time) {
    trial.evaluator.loss(term, trial.batch, trial.weights, {.weights = gradient});
  }
  require_gradient(trial, gradient, [&] { return 2 * trial.loss(term); });
}

void check_jacobian(Trial& trial, const Term& term) {
  const PointRange all{.first = 0, .count = trial.batch.points};
  const std::size_t pitch = padded(all.count);
  const std::size_t point = all.count / 2;
  std::vector<double> values(all.count);
  AlignedVector<double> jacobian(trial.weights.size() * pitch, NAN);
  trial.evaluator.residuals(term, trial.batch, all, 0, trial.weights, values,
                            {.data = jacobian.data(),
                             .rows = trial.weights.size(),
                             .channels = 1,
                             .points = pitch,
                             .pitch = pitch});
  std::vector<double> gradient(trial.weights.size());
  for (std::size_t weight = 0; weight < gradient.size(); ++weight) {
    gradient[weight] = jacobian[weight * pitch + point];
  }
  require_gradient(trial, gradient, [&] {
    trial.evaluator.residuals(term, trial.batch, all, 0, trial.weights, values);
    return values[point];
  });
}

} // namespace

std::vector<Check> network_checks(const Subject& subject) {
  const auto stage = subject.stage();
  std::vector<Check> checks{
      {"its jets match finite differences",
       [stage] {
         auto [trial, term] = trial_of(*stage);
         const Mismatch found = trial.jet_mismatch(term);
         require_at_most(found.in_double, 1e-5, "A derivative's relative error");
         require_at_most(found.in_float, 1e-3, "A derivative's relative error in float");
       }},
      {"its weight gradients match finite differences", [stage] {
         auto [trial, term] = trial_of(*stage);
         check_gradient(trial, term);
       }}};
  // Gauss–Newton trains only networks that carry derivatives.
  if (trial_of(*stage).second.channels.order() > 0) {
    checks.push_back({"its gradients at single points match finite differences", [stage] {
                        auto [trial, term] = trial_of(*stage);
                        check_jacobian(trial, term);
                      }});
  }
  return checks;
}

} // namespace strata

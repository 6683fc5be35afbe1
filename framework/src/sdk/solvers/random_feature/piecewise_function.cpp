#include "sdk/solvers/random_feature/piecewise_function.hpp"

#include "sdk/expression/program.hpp"

#include <strata/core/assert.hpp>

namespace strata::random_feature {
namespace {

/// The number of consecutive subdomains that have one bounding box in the search for a point.
constexpr std::size_t subdomain_group_size = 32;
/// An expansion is meaningless far outside its box, so local coordinates are clamped to this.
/// Stored models depend on the value.
constexpr double max_local_coordinate = 1.1;
/// Bounds the memory of the feature values in one evaluation.
constexpr std::size_t evaluation_batch_size = 1024;

/// Returns the squared distance of `position` from `box`, in units of the lengths of `unit_box`.
double compute_squared_distance(const Box& box, const Position& position, const Box& unit_box) {
  double sum = 0;
  for (std::size_t axis = 0; axis < box.dimension_count; ++axis) {
    const double nearest = std::clamp(position[axis], box.low[axis], box.high[axis]);
    sum += std::pow((position[axis] - nearest) / unit_box.get_length(axis), 2);
  }
  return sum;
}

} // namespace

std::vector<RegionMask> compute_region_masks(const std::vector<Expr>& predicates,
                                             const arma::mat& positions) {
  STRATA_ASSERT(predicates.size() <= max_region_predicate_count);
  std::vector<RegionMask> masks(positions.n_rows);
  for (std::size_t bit = 0; bit < predicates.size(); ++bit) {
    const std::vector<double> values = strata::evaluate(predicates[bit], to_batch(positions));
    for (std::size_t point = 0; point < masks.size(); ++point) {
      if (values[point] != 0) {
        masks[point] |= RegionMask{1} << bit;
      }
    }
  }
  return masks;
}

Decomposition::Decomposition(std::shared_ptr<const SineFeatures> features,
                             std::vector<Expr> region_predicates, std::vector<Subdomain> subdomains)
    : features(std::move(features)), region_predicates(std::move(region_predicates)),
      subdomains(std::move(subdomains)) {
  for (std::size_t i = 0; i < this->subdomains.size(); ++i) {
    const Box& box = this->subdomains[i].box;
    if (i % subdomain_group_size == 0) {
      group_bounds_.push_back(box);
    }
    group_bounds_.back() = group_bounds_.back().compute_hull(box);
  }
}

std::vector<double> Decomposition::to_numbers() const {
  const std::size_t dimension_count = features->get_dimension_count();
  std::vector<double> numbers{static_cast<double>(dimension_count),
                              static_cast<double>(features->get_frequencies().size())};
  std::ranges::copy(features->get_frequencies(), std::back_inserter(numbers));
  for (const Subdomain& subdomain : subdomains) {
    std::copy_n(subdomain.box.low.begin(), dimension_count, std::back_inserter(numbers));
    std::copy_n(subdomain.box.high.begin(), dimension_count, std::back_inserter(numbers));
    numbers.push_back(subdomain.region_mask);
  }
  return numbers;
}

Decomposition Decomposition::from_numbers(const std::vector<double>& numbers,
                                          std::vector<Expr> region_predicates) {
  std::size_t offset = 0;
  const auto read_number = [&] { return numbers.at(offset++); };
  const auto dimension_count = static_cast<std::size_t>(read_number());
  std::vector<double> frequencies(static_cast<std::size_t>(read_number()));
  std::ranges::generate(frequencies, read_number);
  std::vector<Subdomain> subdomains;
  while (offset < numbers.size()) {
    Subdomain& subdomain =
        subdomains.emplace_back(Subdomain{.box = {.dimension_count = dimension_count}});
    std::generate_n(subdomain.box.low.begin(), dimension_count, read_number);
    std::generate_n(subdomain.box.high.begin(), dimension_count, read_number);
    subdomain.region_mask = static_cast<RegionMask>(read_number());
  }
  return {std::make_shared<SineFeatures>(dimension_count, frequencies),
          std::move(region_predicates), std::move(subdomains)};
}

std::size_t Decomposition::find_subdomain(const Position& position, RegionMask region_mask) const {
  for (std::size_t group = 0; group < group_bounds_.size(); ++group) {
    if (!group_bounds_[group].contains(position)) {
      continue;
    }
    const std::size_t end = std::min((group + 1) * subdomain_group_size, subdomains.size());
    for (std::size_t i = group * subdomain_group_size; i < end; ++i) {
      if (subdomains[i].region_mask == region_mask && subdomains[i].box.contains(position)) {
        return i;
      }
    }
  }
  const Box unit_box = group_bounds_.front().compute_hull(group_bounds_.back());
  const auto make_distance_key = [&](const Subdomain& subdomain) {
    return std::pair(compute_squared_distance(subdomain.box, position, unit_box),
                     subdomain.region_mask != region_mask);
  };
  return std::ranges::min_element(subdomains, {}, make_distance_key) - subdomains.begin();
}

std::map<std::size_t, arma::uvec> Decomposition::assign_points(const arma::mat& positions) const {
  STRATA_ASSERT(!subdomains.empty());
  const std::vector<RegionMask> masks = compute_region_masks(region_predicates, positions);
  std::map<std::size_t, std::vector<arma::uword>> point_indices;
  for (std::size_t point = 0; point < positions.n_rows; ++point) {
    point_indices[find_subdomain(get_position(positions, point), masks[point])].push_back(point);
  }
  return {point_indices.begin(), point_indices.end()};
}

std::vector<arma::mat> Decomposition::evaluate(std::span<const double> weights,
                                               const arma::mat& positions,
                                               const std::vector<Derivative>& derivatives) const {
  STRATA_ASSERT(!subdomains.empty());
  const std::size_t subdomain_stride = weights.size() / subdomains.size();
  const std::size_t output_count = subdomain_stride / features->size();
  std::vector<arma::mat> results(derivatives.size(), arma::mat(positions.n_rows, output_count));
  for (const auto& [subdomain_index, point_indices] : assign_points(positions)) {
    const Box& box = subdomains[subdomain_index].box;
    const arma::mat local_weights(&weights[subdomain_index * subdomain_stride], features->size(),
                                  output_count);
    for (std::size_t begin = 0; begin < point_indices.size(); begin += evaluation_batch_size) {
      const arma::uvec batch_indices = point_indices.subvec(
          begin, std::min<std::size_t>(begin + evaluation_batch_size, point_indices.size()) - 1);
      const SineFeatures::Values values =
          features->evaluate(arma::clamp(box.to_local(positions.rows(batch_indices)),
                                         -max_local_coordinate, max_local_coordinate));
      for (std::size_t i = 0; i < derivatives.size(); ++i) {
        const arma::mat derivative_weights =
            local_weights.each_col() % features->compute_derivative_factors(derivatives[i], box);
        results[i].rows(batch_indices) =
            SineFeatures::select_sines_or_cosines(values, derivatives[i]) * derivative_weights;
      }
    }
  }
  return results;
}

arma::mat PiecewiseFunction::evaluate(const arma::mat& positions,
                                      const Derivative& derivative) const {
  return decomposition->evaluate({weights.memptr(), weights.size()}, positions, {derivative})
      .front();
}

arma::mat PiecewiseFunction::evaluate_with_fitted(const arma::mat& positions) const {
  if (!series) {
    return evaluate(positions);
  }
  return arma::join_rows(evaluate(positions), series->evaluate(fitted_coefficients, positions));
}

void PiecewiseFunction::serialize(Snapshot& snapshot, const std::vector<Expr>& region_predicates) {
  std::vector<double> numbers = decomposition ? decomposition->to_numbers() : std::vector<double>();
  const std::vector<double> previous_numbers = numbers;
  arma::vec flat_weights = arma::vectorise(weights);
  snapshot.carry(numbers, flat_weights);
  if (numbers != previous_numbers) {
    decomposition = numbers.empty() ? nullptr
                                    : std::make_shared<Decomposition>(
                                          Decomposition::from_numbers(numbers, region_predicates));
  }
  if (decomposition) {
    const std::size_t feature_count = decomposition->features->size();
    const std::size_t subdomain_count = decomposition->subdomains.size();
    weights = arma::cube(flat_weights.memptr(), feature_count,
                         flat_weights.size() / feature_count / subdomain_count, subdomain_count);
  }
}

PiecewiseFunction concatenate_functions(const std::vector<PiecewiseFunction>& parts) {
  STRATA_ASSERT(!parts.empty());
  const PiecewiseFunction& first = parts.front();
  std::vector<Subdomain> subdomains;
  for (const PiecewiseFunction& part : parts) {
    STRATA_ASSERT(part.weights.n_elem_slice == first.weights.n_elem_slice);
    subdomains.append_range(part.decomposition->subdomains);
  }
  arma::cube weights(first.weights.n_rows, first.weights.n_cols, subdomains.size());
  double* output = weights.memptr();
  for (const PiecewiseFunction& part : parts) {
    output = std::copy_n(part.weights.memptr(), part.weights.size(), output);
  }
  return {std::make_shared<Decomposition>(first.decomposition->features,
                                          first.decomposition->region_predicates,
                                          std::move(subdomains)),
          std::move(weights)};
}

} // namespace strata::random_feature

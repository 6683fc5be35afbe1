#include "sdk/networks/training/matching.hpp"

#include <strata/networks/examples.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

namespace strata {
namespace {

class ExampleTerm : public Term {
public:
  ExampleTerm(DataSet data, Problem& problem)
      : data_(std::move(data)), inputs_(problem.input.size()), outputs_(problem.outputs.size()),
        train_(problem.memo(data_.train)) {
    name = "examples";
  }

  void draw(const Random& random, std::uint64_t step, std::size_t points,
            Batch& batch) const override {
    const auto train = train_->get();
    std::vector<std::size_t> chosen(points);
    for (std::size_t i = 0; i < points; ++i) {
      const std::uint64_t seen = step * points + i;
      chosen[i] = random.stream(seen / train->count).permuted(seen % train->count, train->count);
    }
    gather(*train, chosen, batch);
  }

  std::shared_ptr<const Batch> fresh(const Random& /*random*/) const override {
    const auto points = test_points({});
    return {points, &points->batch};
  }

  std::shared_ptr<const Points> test_points(std::optional<std::size_t> first) const {
    const std::lock_guard lock(mutex_);
    auto& points = test_points_[first];
    if (!points) {
      const Examples test = data_.test();
      std::vector<std::size_t> chosen(std::min(first.value_or(test.count), test.count));
      std::ranges::iota(chosen, 0);
      points = std::make_shared<Points>();
      gather(test, chosen, points->batch);
    }
    return points;
  }

  double loss(const Outputs<float>& outputs) const override { return mean_loss(outputs); }
  double loss(const Outputs<double>& outputs) const override { return mean_loss(outputs); }

private:
  void gather(const Examples& from, const std::vector<std::size_t>& chosen, Batch& batch) const {
    const std::size_t points = batch.points = chosen.size();
    batch.inputs.resize(inputs_ * points);
    batch.data.assign(outputs_ * points, 0);
    // Eight examples at a time fill a cache line of each row.
    for (std::size_t first = 0; first < points; first += 8) {
      for (std::size_t i = 0; i < inputs_; ++i) {
        for (std::size_t p = first; p < std::min(first + 8, points); ++p) {
          batch.inputs[i * points + p] = from.inputs[chosen[p] * inputs_ + i];
        }
      }
    }
    for (std::size_t p = 0; p < points; ++p) {
      if (data_.has_classes) {
        batch.data.at(static_cast<std::size_t>(from.targets[chosen[p]]) * points + p) = 1;
        continue;
      }
      for (std::size_t row = 0; row < outputs_; ++row) {
        batch.data[row * points + p] = from.targets[chosen[p] * outputs_ + row];
      }
    }
  }

  template <class T> double mean_loss(const Outputs<T>& outputs) const {
    const double share = 1 / static_cast<double>(outputs.batch.points);
    if (data_.has_classes) {
      return cross_entropy(outputs, share);
    }
    double total = 0;
    for (std::size_t row = 0; row < outputs_; ++row) {
      const double* targets = &outputs.batch.data[row * outputs.batch.points + outputs.first];
      for (std::size_t p = 0; p < outputs.values.points; ++p) {
        const double wrong = p < outputs.count ? outputs.values.at(row)[p] - targets[p] : 0;
        total += share * wrong * wrong;
        if (outputs.adjoint) {
          outputs.adjoint.at(row)[p] = static_cast<T>(2 * share * wrong);
        }
      }
    }
    return total;
  }

  DataSet data_;
  std::size_t inputs_, outputs_;
  std::shared_ptr<Memo<Examples>> train_;
  mutable std::mutex mutex_;
  mutable std::map<std::optional<std::size_t>, std::shared_ptr<Points>> test_points_;
};

/// The error is relative to that of always giving each output's mean.
Assessment assess_values(const std::vector<double>& outputs, const Batch& batch) {
  double wrong = 0;
  double spread = 0;
  for (std::size_t first = 0; first < outputs.size(); first += batch.points) {
    const auto row = std::span(batch.data).subspan(first, batch.points);
    const double mean =
        std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(row.size());
    for (std::size_t p = 0; p < row.size(); ++p) {
      wrong += std::pow(outputs[first + p] - row[p], 2);
      spread += std::pow(row[p] - mean, 2);
    }
  }
  const double error = std::sqrt(wrong / spread);
  Assessment assessment{.scores = {error}, .status = Status::solved, .error = error};
  if (error > 0.9) {
    assessment.status = Status::unsolved;
    assessment.cause = fmt::format("its error is {:.0f}% of a constant guess's", 100 * error);
  }
  return assessment;
}

} // namespace

template <class T> double cross_entropy(const Outputs<T>& outputs, double factor) {
  const Tile<T>& logits = outputs.values;
  const std::size_t points = outputs.batch.points;
  for (std::size_t row = 0; row < outputs.adjoint.rows; ++row) {
    std::fill_n(outputs.adjoint.at(row), logits.points, T{0});
  }
  double total = 0;
  for (std::size_t p = 0; p < outputs.count; ++p) {
    const double* targets = &outputs.batch.data[outputs.first + p];
    double weight = 0;
    T largest = logits.at(0)[p];
    for (std::size_t row = 0; row < logits.rows; ++row) {
      weight += targets[row * points];
      largest = std::max(largest, logits.at(row)[p]);
    }
    if (weight == 0) {
      continue;
    }
    T sum = 0;
    for (std::size_t row = 0; row < logits.rows; ++row) {
      sum += std::exp(logits.at(row)[p] - largest);
    }
    for (std::size_t row = 0; row < logits.rows; ++row) {
      const T log_chance = logits.at(row)[p] - largest - std::log(sum);
      total -= targets[row * points] * log_chance;
      if (outputs.adjoint) {
        outputs.adjoint.at(row)[p] =
            static_cast<T>(factor * (weight * std::exp(log_chance) - targets[row * points]));
      }
    }
  }
  return factor * total;
}

template double cross_entropy(const Outputs<float>&, double);
template double cross_entropy(const Outputs<double>&, double);

double accuracy(const std::vector<double>& outputs, const Batch& batch) {
  double right = 0;
  for (std::size_t p = 0; p < batch.points; ++p) {
    std::size_t best = p;
    for (std::size_t i = p; i < outputs.size(); i += batch.points) {
      best = outputs[i] > outputs[best] ? i : best;
    }
    right += batch.data[best];
  }
  return right / std::accumulate(batch.data.begin(), batch.data.end(), 0.0);
}

Assessment assess_classes(const std::vector<double>& outputs, const Batch& batch) {
  std::vector<double> counts(batch.data.size() / batch.points);
  for (std::size_t i = 0; i < batch.data.size(); ++i) {
    counts[i / batch.points] += batch.data[i];
  }
  const double guess =
      std::ranges::max(counts) / std::accumulate(counts.begin(), counts.end(), 0.0);
  const double found = accuracy(outputs, batch);
  Assessment assessment{.scores = {found}, .status = Status::solved, .accuracy = found};
  if (found < guess + 0.1 * (1 - guess)) {
    assessment.status = Status::unsolved;
    assessment.cause =
        fmt::format("its accuracy is {:.1f}%, and the commonest class alone has {:.1f}%",
                    100 * found, 100 * guess);
  }
  return assessment;
}

void pose(const DataSet& data, Problem& problem) {
  const auto term = std::make_shared<ExampleTerm>(data, problem);
  problem.terms = {term};
  problem.variants = std::make_shared<DataSetVariants>();
  problem.variants->data = data;
  problem.score_names = {data.has_classes ? "accuracy" : "error"};
  problem.sample = [term](std::optional<std::size_t> side, std::optional<std::size_t> first) {
    if (side) {
      throw Error(ErrorCode::type_mismatch,
                  "A data set has no grid. It is sampled at its test inputs.");
    }
    return term->test_points(first);
  };
  problem.assess = [term, has_classes = data.has_classes](const Predictor& predict,
                                                          const VerificationOptions& /*standard*/,
                                                          Task& /*task*/) {
    const auto batch = term->fresh(Random(0));
    return (has_classes ? assess_classes : assess_values)(predict(*batch), *batch);
  };
}

} // namespace strata

#pragma once

#include <strata/core/activations.hpp>
#include <strata/findings/pairs.hpp>
#include <strata/stage.hpp>

#include <any>
#include <mutex>

namespace strata {

/// How alike two layers are.
struct Similarity {
  Similarity(double value = 0, std::optional<double> sum = std::nullopt) : value(value), sum(sum) {}

  double value;
  std::optional<double> sum;      ///< Of the CCA family: the sum of the correlations.
  std::optional<double> reversed; ///< The value of b against a, if the measure `gives_reversed`.
};

/// What a layer may undergo with no change in the measure. Each includes those before it.
enum class Invariance {
  none,
  permutation, ///< Its neurons are reordered.
  rotation,    ///< They are mixed by an orthogonal matrix.
  mixing       ///< They are mixed by any invertible matrix.
};

/// What a measure promises, and `strata test` checks.
struct MeasureTraits {
  std::string method;     ///< For readers: "SVCCA".
  bool symmetric = false; ///< If so, each pair is compared once only.
  bool has_sum = false;
  Interval range = {0, 1}; ///< Of `value`.
  Invariance invariance = Invariance::none;
  bool ignores_scale = false; ///< Of a whole layer.
  bool ignores_shift = false; ///< Of each neuron.
  bool gives_reversed = false;
  bool takes_images =
      false; ///< It gets a convolution's layer with its shape, whatever `positions` is.
  std::optional<std::size_t> most_points; ///< It gets a fixed random sample of any more than this.
  bool is_distance = false;               ///< Less is more alike, and 0 is the same.
  /// For readers: "linear, debiased". Without it, the measure's own parameters are listed.
  std::optional<std::string> variant;
};

/// Points of a layer, by their numbers from 0. None comes twice.
using Selection = std::shared_ptr<const std::vector<std::size_t>>;

/// What a stage will ask of its measure, which may prepare layers to suit. It depends on the
/// pipeline alone. Outside one, as under `strata test`, it is all zeros.
struct Workload {
  double pairs_per_layer = 0;
  double mean_square_width = 0; ///< Of the layers' neurons.
  std::size_t widest = 0;
  std::size_t resamples = 0, permutations = 0;
};

/// Compares all pairs of networks, layer by layer. Measures derive from `Measure`, which is typed.
class Comparison : public Stage<Pairs> {
public:
  /// An override calls this too.
  void declare(Schema& schema) override;
  void outline(Pairs& findings) const override;
  void run(Pairs& findings, Task& task) const final;

  virtual MeasureTraits traits() const = 0;
  virtual std::any prepare_layer(const Layer& layer) const = 0;
  virtual Similarity compare_prepared(const std::any& a, const std::any& b) const = 0;

  // Shortcuts, which `Measure` explains. An empty result says that there is none.
  virtual std::any permute_prepared(const std::any& /*layer*/, const Selection& /*order*/) const {
    return {};
  }
  virtual std::any subset_prepared(const std::any& /*layer*/, const Selection& /*points*/) const {
    return {};
  }
  virtual std::vector<Similarity> compare_all_prepared(std::span<const std::any> /*a*/,
                                                       std::span<const std::any> /*b*/) const {
    return {};
  }
  /// About how much memory a prepared layer takes.
  virtual double prepared_bytes(const Layer& layer) const;

protected:
  const Workload& workload() const;

private:
  std::string positions() const;
  Layer arranged(const Layer& layer) const;
  std::string described_method() const;
  void check_points(const Pairs& findings) const;
  void estimate(Pairs& findings) const;
  bool compares_untrained() const;
  void compare_untrained(Pairs& findings, Task& task) const;

  Gathered<Activations> of_, against_;
  std::string layers_ = "same";
  std::optional<std::string> positions_;
  std::optional<bool> untrained_;
  std::size_t resamples_ = 0, permutations_ = 0;
  bool chance_ = false;
  mutable std::once_flag workload_known_;
  mutable Workload workload_;
};

} // namespace strata

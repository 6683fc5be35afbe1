#pragma once

#include <strata/core/value.hpp>

#include <map>
#include <span>

namespace strata {

/// What a similarity measure finds: how alike the layers of some networks are to those of others.
class Pairs : public Findings {
public:
  static constexpr const char* described = "the pairs of a similarity measure";
  std::string description() const override { return described; }

  /// One row of the table.
  struct Entry {
    std::size_t a = 0, b = 0; ///< Places in `side_a` and `side_b`.
    Cell layer_a, layer_b;
    double value = 0; ///< NaN if either layer is constant. `add` then writes empty cells.
    std::optional<double> sum;
    std::optional<Interval> interval; ///< At 95%, over inputs, if there are `resamples`.
    std::optional<double> p;      ///< If there are `permutations`. A layer has none with itself.
    std::optional<double> chance; ///< With side b's inputs shuffled, if it `has_chance`.
    /// The value on each resample, a random half of the inputs. Only the next stage may read them.
    std::span<const double> resampled;
  };

  /// For the outline, once the members below are set. Adds the table `pairs`: `NAME_a` and `NAME_b`
  /// for each gathered axis, `layer_a`, `layer_b`, `value`; then such as apply of `sum`,
  /// `value_low`, `value_high`, `p`, `chance`, `depth_a` and `depth_b`; and `method`.
  void add_table(bool with_sum);
  bool has_sum() const;
  void add(const Entry& entry);
  /// In the table's order. It skips the rows that have no value.
  void for_each(const std::function<void(const Entry&)>& visit) const;
  /// For an analysis that needs every row. Throws Error if one has no value.
  void require_all_values() const;

  /// The number of inputs that resamples are drawn from, in which repeats count once. It is stored
  /// with the resamples, so only the next stage may read it.
  std::size_t get_distinct_input_count() const;
  void set_distinct_input_count(std::size_t count);

  /// For the outline, after `add_table`. Adds the table `untrained`, which has each network of side
  /// a against its own untrained form: the gathered axes, `layer`, `value`, perhaps `sum` and
  /// `depth`, and `method`.
  void add_untrained_table();
  bool has_untrained() const;
  /// In these two, `b` is `a` and `layer_b` is `layer_a`.
  void add_untrained(const Entry& entry);
  void for_each_untrained(const std::function<void(const Entry&)>& visit) const;

  /// Whether the first value means more alike than the second.
  bool is_closer(double first, double second) const {
    return is_distance ? first < second : first > second;
  }

  std::string method; ///< For readers: "SVCCA (keep=0.99, over tokens)".
  bool is_distance = false;
  Interval range = {-1, 1}; ///< Of `value`.
  std::size_t inputs = 0;   ///< The same number of inputs is always resampled in the same way.
  std::size_t resamples = 0, permutations = 0;
  bool has_chance = false;
  /// Each layer's place in its network, from 1. Empty if layers have numbers, and not names.
  std::map<Cell, std::int64_t> depths_a, depths_b;
  std::vector<Labels> side_a, side_b;   ///< The networks that each side gathers.
  bool against_itself = false;          ///< Both sides are the same activations.
  std::vector<Cell> layers_a, layers_b; ///< Those that are compared.
  bool crosses_layers = false;          ///< If not, a layer meets only those of its own name.
  bool is_checked = true;               ///< As `Activations` has it, for all of the networks.
  bool are_independent = false;         ///< Side a's networks are known to share no start.
  std::vector<Input<Value>> subjects;   ///< Side a's activations.
  std::map<Cell, std::size_t> widths;   ///< Of side a's layers: the most neurons compared.
};

/// A layer's entry in one of those maps of depths, or an empty cell.
Cell depth_of(const std::map<Cell, std::int64_t>& depths, const Cell& layer);

/// "[0.92, 0.951]"
std::string to_short_text(const Interval& interval);

/// A 95% interval around a statistic, from its values on random halves of the inputs.
Interval interval_from_halves(double value, std::span<const double> halves, std::size_t inputs,
                              Interval possible);
/// The same for `first`'s value less `second`'s. Both must have the same resamples.
Interval difference_interval(const Pairs::Entry& first, const Pairs::Entry& second,
                             std::size_t inputs);

} // namespace strata

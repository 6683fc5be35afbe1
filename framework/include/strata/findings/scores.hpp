#pragma once

#include <strata/core/schema.hpp>
#include <strata/findings/statistics.hpp>

namespace strata {

/// A layer is general if its whole interval is under the one, and specific if it is over the other.
struct LayerLimits {
  std::optional<double> general_under, specific_over;

  /// Makes them parameters. `quantity` is what they apply to.
  void declare(Schema& schema, const std::string& quantity);
  /// Throws ParameterError if only one is given, or they are the wrong way round.
  void check() const;
  bool are_given() const { return general_under && specific_over; }
  bool operator==(const LayerLimits&) const = default;
};

/// What the interval of a layer's score shows, given the LayerLimits.
enum class LayerClass {
  undecided, ///< The interval contains a limit, or there is none.
  general,   ///< It is under `general_under`.
  between,   ///< It is between the limits.
  specific,  ///< It is over `specific_over`.
  unchanged, ///< The layer is as similar to its untrained state as to other seeds.
};

/// The text of the column `verdict`, which is the enumerator's name.
std::string to_string(LayerClass layer_class);

/// What any method finds that gives each layer a specificity. Its maker sets the members in the
/// outline.
class LayerScores : public Findings {
public:
  static constexpr const char* described = "layers' specificities";
  std::string description() const override { return described; }

  /// For the outline. Adds the table of scores: `layer`, the `interval_columns` of these
  /// quantities, among which must be "specificity", and any further columns.
  void add_table(const std::string& name, const std::vector<std::string>& quantities,
                 const std::vector<std::string>& further_columns = {});
  /// One layer's entry in that table. It is empty if the layer has no row.
  Reading score(const Cell& layer, const std::string& quantity = "specificity") const;
  /// Returns the class that the column `verdict` stores for `layer`, if any.
  std::optional<LayerClass> get_class(const Cell& layer) const;

  std::string method; ///< For readers: "SVCCA", "transfer".
  std::vector<Cell> layers;
  LayerLimits limits;                 ///< Without them, no layer is judged.
  std::string judged = "specificity"; ///< The quantity that they apply to.
  bool is_logarithmic = false;        ///< Scores span orders of magnitude.
  bool is_checked = true;             ///< As `Activations` has it.
  /// The trained networks that it studies, or views of them. What else it costs is its added cost.
  std::vector<Input<Value>> subjects;

private:
  const std::vector<Cell>* row_of(const Cell& layer) const;

  std::string table_name_;
};

/// Returns the class in which the whole interval of `score` lies, or `undecided`.
LayerClass classify_layer(const Reading& score, const LayerLimits& limits);

/// "By SVCCA, ", and that training was not checked, if so.
std::string verdict_opening(const LayerScores& scores);
/// The column `verdict` as a sentence: "By SVCCA, layer 1 is general (drop under 0.02), layer 3 is
/// specific (over 0.04), and layer 2 is undecided, which about 20 seeds would settle." `replicates`
/// is how many seeds there are now.
std::string verdict_by_limits(const LayerScores& scores, std::size_t replicates);

/// A column against the layer, with a line for each item. All are by one method. The judged
/// quantity is drawn with its limits.
Panel panel_by_layer(const std::vector<std::pair<std::string, const LayerScores*>>& named_scores,
                     const std::string& column);

} // namespace strata

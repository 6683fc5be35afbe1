#pragma once

#include <strata/expression/expression.hpp>
#include <strata/io/csv.hpp>
#include <strata/networks/problem.hpp>
#include <strata/pde/domain.hpp>
#include <strata/stage.hpp>

#include <cmath> // For authors, whose formulas have plain numbers too.
#include <deque>
#include <map>

namespace strata {

/// Equations that hold in one region: inside the domain, on a part of its boundary, at a point, or
/// at the points where a quantity was measured.
class Condition {
public:
  /// Adds `equation`, which must contain an unknown.
  Condition& require(const Equation& equation);
  /// Keeps only the points where `selector` is not 0.
  Condition& where(const Expr& selector);
  /// Sets the `factor` of its mean squared residual in the loss. The default is 1 inside the
  /// domain, and 1.5 elsewhere.
  Condition& weight(double factor);

  bool is_inside() const { return boundaries.empty() && point.empty() && is_pointwise(); }
  /// Whether it must hold at each of its points. Measurements and integrals need not.
  bool is_pointwise() const { return !measured && !is_integral; }

  std::vector<std::string> boundaries;
  std::vector<double> point;
  std::vector<Expr> residuals;
  /// The same residuals, with a jump marker wherever a possibly discontinuous formula is
  /// differentiated.
  std::vector<Expr> marked_residuals;
  std::optional<Expr> selector;
  double factor = 1;
  std::shared_ptr<const Batch> measured; ///< Its points, with the measured values as their data.
  Expr measured_formula;                 ///< The quantity that those are values of.
  std::string measured_name;             ///< Its name in messages and figures.
  bool is_integral = false;              ///< Only its residual's mean must be 0.
};

/// The initial value and the bounds of a constant or a field that is to be fitted.
struct Guess {
  double value = 1;
  std::optional<double> low, high;
  std::vector<Expr> of; ///< The coordinates that it depends on. A constant has none.
};

/// Selects the rows of a table that have these values in these columns: `{{"subject", "3"}}`.
using RowSelection = std::map<std::string, std::string>;

/// Which columns and rows of a file define the function of `Equations::table`.
struct TableLayout {
  /// The coordinates or unknowns that it depends on. By default they are the columns that are named
  /// like coordinates or, failing that, like unknowns; for an array, the first coordinates.
  std::vector<std::string> of;
  /// The column of its values. By default that has the table's name, or is the only one left.
  std::optional<std::string> column;
  TableFormat format;
  RowSelection selection; ///< Columns that the file lacks select nothing.
};

/// A PDE as its author states it.
class Equations {
public:
  /// An unknown varies by about `spread` around the value `typical`.
  struct Scale {
    double typical = 0, spread = 1;
  };
  struct Unknown {
    std::string name;
    std::optional<Expr> exact;
    std::optional<Expr> form; ///< Its hard constraint, or the bounds transform if it is fitted.
    std::optional<Scale> scale;
    std::vector<double> reference; ///< At `reference_points`.
    std::optional<Guess> guess;    ///< If it is fitted.

    bool is_constant() const { return guess && guess->of.empty(); }
  };

  /// Sets the coordinates and their ranges, and returns them for use in formulas.
  std::vector<Expr> box(std::vector<Coordinate> coordinates);
  Expr interval(const Coordinate& x) { return box(std::vector{x})[0]; }
  std::array<Expr, 2> box(const Coordinate& x, const Coordinate& y);
  std::array<Expr, 3> box(const Coordinate& x, const Coordinate& y, const Coordinate& z);
  std::array<Expr, 4> box(const Coordinate& x, const Coordinate& y, const Coordinate& z,
                          const Coordinate& t);

  /// Adds an unknown function of all coordinates, and returns it for use in formulas.
  Expr unknown(const std::string& name);
  /// A constant or a field to be found: `fit("k", {.value = 0.1, .low = 0})`. It comes after all
  /// unknowns, and is an output of the model as they are.
  Expr fit(const std::string& name, const Guess& guess);
  /// The function that a CSV or npy file holds, on a grid or at scattered points.
  Expr table(const std::string& name, const std::filesystem::path& file,
             const TableLayout& layout = {});
  /// The derivative along the boundary's outward normal.
  Expr normal_derivative(const Expr& formula) const;

  /// An equation inside the domain.
  Condition& require(const Equation& equation) { return conditions.front().require(equation); }
  /// A new condition on a boundary: "edge" (all of the outer one), "x.min", or a hole's name.
  Condition& on(const std::string& boundary) { return on_all({boundary}); }
  Condition& on_all(std::vector<std::string> boundaries);

  /// A new condition at one point of the domain, with a number for each coordinate.
  Condition& at(std::vector<double> point);
  /// A new condition: the integral over the domain, or over those boundaries, has this value. With
  /// a selector, it is over the part where that is not 0.
  Condition& integral(const Expr& integrand, const Expr& value,
                      std::vector<std::string> boundaries = {},
                      const std::optional<Expr>& selector = std::nullopt);

  /// Adds the measurements in `file`: a table or an npz file with a column for each coordinate and
  /// for each measured quantity, whose name is an unknown or a formula such as "u_tt". Empty cells
  /// are missing values.
  void measurements(const std::filesystem::path& file, const TableFormat& format = {},
                    const RowSelection& selection = {});
  /// Adds measurements of `formula` from memory: the inputs of `values` are the positions, and its
  /// data the measured values. Copies of the same measurements count once.
  void measurements(const Expr& formula, const Batch& values, const std::string& name = {});
  /// Sets the standard `deviation` of the measurements of `formula`. By default it is estimated.
  void noise(const Expr& formula, double deviation);
  /// Returns the standard deviation that `noise` set for `formula`, if any.
  std::optional<double> get_noise(const Expr& formula) const;
  /// Records the `unit` that `file` gives for the quantity `name`, unless it is empty. Throws Error
  /// if another unit is recorded for it, since nothing is converted.
  void record_unit(const std::string& name, const std::string& unit,
                   const std::filesystem::path& file);
  /// Adds measurements of each unknown's `exact` solution, with its `noise`, at a number of random
  /// `points`.
  void simulate_measurements(std::size_t points, std::uint64_t seed);

  /// Throws Error if the condition holds at no point. `pose` checks this too.
  void require_points(const Condition& condition) const;

  /// The network sees the coordinate only as a sine and a cosine, so every unknown is periodic in
  /// it. Call this before `on`: the coordinate's two ends are then no part of "edge".
  void periodic(const Expr& coordinate);
  /// A hard constraint. In `form`, the unknown stands for the network's own output: with
  /// `constrain(u, x * (1 - x) * u)`, u is exactly 0 at both ends.
  void constrain(const Expr& unknown, const Expr& form);
  /// Sets the `typical` value and the `spread` of `unknown`, which are otherwise estimated from the
  /// equations.
  void scale(const Expr& unknown, double typical, double spread);

  /// Reads the solution from a CSV `file`, with a column for each coordinate and for any of the
  /// unknowns.
  void reference(const std::filesystem::path& file, const TableFormat& format = {});
  /// Sets the exact `solution` for `unknown`, against which a model's `error` is measured.
  void exact(const Expr& unknown, const Expr& solution);
  /// A function of the coordinates to draw in the problem's figure, beside the known solution.
  void show(const std::string& name, const Expr& formula) { shown.emplace_back(name, formula); }

  /// Returns the number of unknowns that are not fitted. They precede the fitted ones in
  /// `unknowns`.
  std::size_t solved_unknowns() const;
  /// Whether it has anything fitted, measurements or an integral.
  bool is_inverse() const;

  /// Return the hashes for `Problem::statement` and `Problem::mathematics`. Both are empty if a
  /// condition contains a `given` function.
  std::optional<std::uint64_t> statement() const;
  std::optional<std::uint64_t> mathematics() const;

  Domain domain;
  std::vector<Unknown> unknowns;
  std::deque<Condition> conditions = {Condition{}}; ///< The inside comes first.
  std::vector<std::pair<std::string, Expr>> shown;
  std::shared_ptr<const Points> reference_points;
  /// Further names for the formulas of `sample.predict`.
  std::vector<std::pair<std::string, Expr>> named;
  /// The formulas that have a `noise`, each with its standard deviation.
  std::vector<std::pair<Expr, double>> noises;

private:
  struct RecordedUnit {
    std::string unit, file_name;
  };

  /// Returns the entry of `unknowns` for the formula `unknown`. Throws Error if it is not one.
  Unknown& get_unknown(const Expr& unknown);

  std::map<std::string, RecordedUnit> units_;
  /// Keeps the parsed contents of files in the cache, which other problems share, while this object
  /// exists.
  std::vector<std::shared_ptr<const void>> file_contents_;
};

/// Sets the loss terms, adapters and verification data of `problem` from `equations`. If those have
/// no residuals, the problem only defines a domain to sample in.
void pose(const Equations& equations, Problem& problem);

/// The base of a PDE plugin, which only states its equations.
class Pde : public Stage<Problem> {
public:
  virtual void define(Equations& pde) const = 0;

  void outline(Problem& problem) const override;

  /// Returns the equations that `define` states. Throws Error without a domain or an interior
  /// equation.
  Equations stated() const;
};

} // namespace strata

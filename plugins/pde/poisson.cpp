#include <strata/pde.hpp>

#include <boost/math/quadrature/gauss.hpp>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

namespace {

using strata::pi;

/// The exact solution. With kₙ = nπ/2, the modes sin kₘ(x + 1) · sin kₙ(y + 1) are 0 on the edge
/// and have Δ = −(kₘ² + kₙ²). The source is minus a product of two bumps with coefficients aₘ and
/// bₙ, so u has the coefficients aₘbₙ / (kₘ² + kₙ²).
class SineSeries {
public:
  SineSeries(double x, double y, double radius) : x_(x), y_(y), radius_(radius) {}

  double operator()(double x, double y) const {
    std::call_once(once_, [this] { compute_coefficients(); });
    const auto along_y = compute_sines(y);
    const auto along_x = compute_sines(x);
    double sum = 0;
    for (std::size_t m = 0; m < get_mode_count(); ++m) {
      sum += along_x[m] * std::transform_reduce(along_y.begin(), along_y.end(),
                                                &coefficients_[m * get_mode_count()], 0.0);
    }
    return sum;
  }

private:
  /// Returns the number of modes along each axis. A bump's coefficients fall as exp(−k²r²/2), or
  /// only as 1/k where the edge cuts it off.
  std::size_t get_mode_count() const {
    return std::max<std::size_t>(128, std::lround(4 / radius_));
  }
  static double get_wave_number(std::size_t mode) { return static_cast<double>(mode + 1) * pi / 2; }

  /// Returns each mode's value at `position`, by sin(n + 1)θ = 2 cos θ · sin nθ − sin(n − 1)θ.
  std::vector<double> compute_sines(double position) const {
    const double angle = get_wave_number(0) * (position + 1);
    const double twice_cosine = 2 * std::cos(angle);
    std::vector<double> values{std::sin(angle), std::sin(2 * angle)};
    values.resize(get_mode_count());
    for (std::size_t n = 2; n < values.size(); ++n) {
      values[n] = twice_cosine * values[n - 1] - values[n - 2];
    }
    return values;
  }

  double compute_bump_coefficient(double centre, std::size_t mode) const {
    const auto integrand = [&](double t) {
      return std::exp(-std::pow((t - centre) / radius_, 2) / 2) *
             std::sin(get_wave_number(mode) * (t + 1));
    };
    constexpr int panel_count = 16;
    const double start = std::max(-1.0, centre - 8 * radius_);
    const double panel_width = (std::min(1.0, centre + 8 * radius_) - start) / panel_count;
    double sum = 0;
    for (int i = 0; i < panel_count; ++i) {
      sum += boost::math::quadrature::gauss<double, 30>::integrate(
          integrand, start + i * panel_width, start + (i + 1) * panel_width);
    }
    return sum / (std::sqrt(2 * pi) * radius_);
  }

  void compute_coefficients() const {
    std::vector<double> b(get_mode_count());
    for (std::size_t n = 0; n < get_mode_count(); ++n) {
      b[n] = compute_bump_coefficient(y_, n);
    }
    for (std::size_t m = 0; m < get_mode_count(); ++m) {
      const double a = compute_bump_coefficient(x_, m);
      for (std::size_t n = 0; n < get_mode_count(); ++n) {
        coefficients_.push_back(
            a * b[n] / (std::pow(get_wave_number(m), 2) + std::pow(get_wave_number(n), 2)));
      }
    }
  }

  double x_, y_, radius_;
  mutable std::once_flag once_;
  mutable std::vector<double> coefficients_;
};

struct Poisson : strata::Pde {
  static constexpr auto summary = "Δu = s on [−1, 1]² with grounded edges and a Gaussian source.";
  static constexpr auto details =
      "The source is s = −exp(−((x − x′)² + (y − y′)²) / 2r²) / 2πr². The exact solution is known, "
      "as a double sine series, so models get an `error`.";
  static constexpr auto example = "source_x = 0.6";

  double source_x = 0;
  double source_y = 0;
  double radius = 0.1;

  void declare(strata::Schema& schema) override {
    schema.add("source_x", source_x, "x′, the source's centre along x.").within(-1, 1);
    schema.add("source_y", source_y, "y′, the source's centre along y.").within(-1, 1);
    schema.add("radius", radius, "r, the source's standard deviation.").within(0.01, 10);
  }

  void define(strata::Equations& pde) const override {
    const auto [x, y] = pde.box({"x", -1, 1}, {"y", -1, 1});
    const auto u = pde.unknown("u");
    const double twice_variance = 2 * radius * radius;
    const auto source = -exp(-(pow(x - source_x, 2) + pow(y - source_y, 2)) / twice_variance) /
                        (pi * twice_variance);
    pde.require(d(u, x, x) + d(u, y, y) == source);
    pde.on("edge").require(u == 0);

    const auto series = std::make_shared<SineSeries>(source_x, source_y, radius);
    pde.exact(u,
              strata::given([series](double at_x, double at_y) { return (*series)(at_x, at_y); }));
    pde.show("Source", source);
  }
};

} // namespace

STRATA_PLUGIN("pde.poisson", Poisson);

#include <strata/measure.hpp>

#include <map>

namespace {

using namespace strata;

/// A layer's channels at one frequency: the real parts' columns, and then the imaginary parts'.
///
/// Complex CCA is real CCA on those points together with the same points times i. That gives each
/// correlation twice: once for the frequency and once for its mirror image, which is left out.
struct Frequency {
  Columns<double> parts;
  bool is_real; ///< It is its own mirror image, and has no imaginary columns.
  Span span;
};

using Spectrum = std::map<std::pair<long, long>, Frequency>;

/// The mixture that, applied to the parts, gives `mixture` applied to the parts times i.
arma::mat turned(const arma::mat& mixture) {
  const arma::uword half = mixture.n_rows / 2;
  return arma::join_cols(mixture.tail_rows(half), -mixture.head_rows(half));
}

/// The products of two mixed frequencies, summed over the points and the points times i.
arma::mat products(const Frequency& a, const arma::mat& first, const Frequency& b,
                   const arma::mat& second, bool mixes_first) {
  const bool has_mirror = !a.is_real && !b.is_real;
  if (mixes_first) {
    const auto mixed = [&](const arma::mat& one, const arma::mat& other) {
      return a.parts.times<double>(one).products(b.parts.times<double>(other));
    };
    return has_mirror ? arma::mat(mixed(first, second) + mixed(turned(first), turned(second)))
                      : mixed(first, second);
  }
  const arma::mat plain = a.parts.products(b.parts);
  const arma::mat direct = first.t() * plain * second;
  return has_mirror ? arma::mat(direct + turned(first).t() * plain * turned(second)) : direct;
}

/// The transform of a short axis as a matrix.
arma::cx_mat fourier_matrix(std::size_t frequencies, std::size_t size) {
  const arma::mat angles = -2 * arma::datum::pi / static_cast<double>(size) *
                           arma::regspace(0.0, static_cast<double>(frequencies - 1)) *
                           arma::regspace<arma::rowvec>(0.0, static_cast<double>(size - 1));
  return arma::exp(arma::cx_double(0, 1) * angles);
}

/// Transforms blocks of images, across and then down, with the images in the SIMD lanes.
class Transform {
public:
  explicit Transform(const Layer& layer)
      : shape_(layer.shape), half_(shape_.width / 2 + 1), rows_(2 * shape_.height * half_ * block),
        column_(2 * shape_.height * block), norms_(shape_.features) {
    const arma::cx_mat across = fourier_matrix(half_, shape_.width);
    const arma::cx_mat down = fourier_matrix(shape_.height, shape_.height);
    across_ = arma::join_cols(arma::real(across), arma::imag(across));
    down_ = arma::join_cols(arma::join_rows(arma::real(down), -arma::imag(down)),
                            arma::join_rows(arma::imag(down), arma::real(down)));
    for (std::size_t i = 0; i < half_ * shape_.height; ++i) {
      const std::size_t u = i % shape_.height;
      const std::size_t v = i / shape_.height;
      const bool is_edge = 2 * v % shape_.width == 0;
      const bool is_real = is_edge && 2 * u % shape_.height == 0;
      const long signed_u =
          static_cast<long>(u) - (2 * u > shape_.height ? static_cast<long>(shape_.height) : 0);
      Frequency made{{layer.points, (is_real ? 1 : 2) * shape_.features}, is_real};
      targets_.push_back(
          is_edge && signed_u < 0
              ? nullptr
              : &spectrum.emplace(std::pair(signed_u, v), std::move(made)).first->second);
    }
    for (std::size_t first = 0; first < layer.points; first += block) {
      add(read_finite(layer, first, std::min(block, layer.points - first)), first);
    }
  }

  Spectrum spectrum;
  /// What each channel's coefficients would have if its power were spread evenly over them.
  arma::vec norms() const { return arma::sqrt(norms_); }

private:
  static constexpr std::size_t block = 64;

  void add(arma::mat values, std::size_t first) {
    values.resize(block, values.n_cols);
    const auto [features, height, width] = shape_;
    constexpr std::size_t stored = Columns<double>::block_size;
    for (std::size_t channel = 0; channel < features; ++channel) {
      const arma::vec image(values.colptr(channel * height * width), height * width * block, false);
      norms_[channel] += arma::dot(image, image);
      for (std::size_t y = 0; y < height; ++y) {
        multiply<double>({across_.memptr(), 1, across_.n_rows},
                         {&image[y * width * block], width, block},
                         {&rows_[y * block], 2 * half_, height * block}, block);
      }
      for (std::size_t v = 0; v < half_; ++v) {
        for (std::size_t part = 0; part < 2; ++part) {
          multiply<double>({down_.colptr(part * height), 1, down_.n_rows},
                           {&rows_[(part * half_ + v) * height * block], height, block},
                           {column_.data(), 2 * height, block}, block, part > 0);
        }
        for (std::size_t i = 0; i < 2 * height; ++i) {
          Frequency* target = targets_[v * height + i % height];
          if (target != nullptr && (i < height || !target->is_real)) {
            std::copy_n(&column_[i * block], block,
                        target->parts.block(first / stored).at(i / height * features + channel) +
                            first % stored);
          }
        }
      }
    }
  }

  Shape shape_;
  std::size_t half_;
  arma::mat across_, down_;
  AlignedVector<double> rows_, column_;
  arma::vec norms_;
  std::vector<Frequency*> targets_;
};

struct DftCca : Measure<Spectrum> {
  static constexpr auto summary = "CCA of convolutional layers, frequency by frequency.";
  static constexpr auto details =
      "Each channel gets a 2-D Fourier transform, and the channels are compared by complex CCA at "
      "each frequency. For circular convolutions on images that are closed under shifts, that "
      "equals "
      "`similarity.cca` with positions as neurons; otherwise it is an approximation. Layers of "
      "different sizes are compared at the frequencies that both have, so a dense layer meets only "
      "the channels' means. `value` is the correlations' mean, from 0 to 1, and `sum` their sum.";
  static constexpr auto example = "of = \"@activations\"\nlayers = \"all\"";

  MeasureTraits traits() const override {
    return {.method = "DFT-CCA",
            .symmetric = true,
            .has_sum = true,
            .invariance = Invariance::mixing,
            .ignores_scale = true,
            .ignores_shift = true,
            .takes_images = true};
  }

  Spectrum prepare(const Layer& layer) const override {
    Transform transform(layer);
    std::size_t rank = 0;
    for (auto& entry : transform.spectrum) {
      Frequency& each = entry.second;
      each.parts.centre();
      const arma::mat identity = arma::eye(each.parts.size(), each.parts.size());
      each.span = span_of(
          [&](const arma::mat& mixture) {
            const arma::mat& used = mixture.empty() ? identity : mixture;
            return products(each, used, each, used, !mixture.empty());
          },
          arma::repmat(transform.norms(), each.is_real ? 1 : 2, 1), std::max(layer.epsilon, 1e-12));
      rank += each.span.mixture.n_cols;
    }
    if (rank == 0) {
      refuse_constant_layer();
    }
    return std::move(transform.spectrum);
  }

  Similarity compare(const Spectrum& a, const Spectrum& b) const override {
    double sum = 0;
    double count = 0;
    for (const auto& [key, first] : a) {
      const auto other = b.find(key);
      // A small layer's highest frequency mixes two of a larger one's, and matches neither.
      if (other == b.end() || other->second.is_real != first.is_real ||
          first.span.mixture.empty() || other->second.span.mixture.empty()) {
        continue;
      }
      const Frequency& second = other->second;
      const std::size_t rank = std::min(first.span.mixture.n_cols, second.span.mixture.n_cols);
      require_enough_points(first.span.mixture.n_cols, second.span.mixture.n_cols,
                            (first.is_real ? 1 : 2) * first.parts.points());
      const bool mixes_first = !first.span.is_well_conditioned || !second.span.is_well_conditioned;
      sum += &a == &b
                 ? static_cast<double>(rank)
                 : arma::accu(arma::clamp(arma::svd(products(first, first.span.mixture, second,
                                                             second.span.mixture, mixes_first)),
                                          0, 1));
      count += static_cast<double>(rank);
    }
    return {count > 0 ? sum / count : 0, sum};
  }
};

} // namespace

STRATA_PLUGIN("similarity.dft_cca", DftCca);

// strata's own Gram product and Cholesky factor beside OpenBLAS's. They stay only while they win.
#include "benchmarks.hpp"
#include "sdk/core/thread_pool.hpp"

#include <strata/numerics/cholesky.hpp>

#include <fmt/format.h>

namespace strata {
namespace {

double best_milliseconds(const std::function<void()>& work) {
  double best = HUGE_VAL;
  for (int i = 0; i < 7; ++i) {
    arma::wall_clock clock;
    clock.tic();
    work();
    best = std::min(best, 1e3 * clock.toc());
  }
  return best;
}

template <class T> void time_gram(std::size_t points, std::size_t size) {
  const arma::mat values(points, size, arma::fill::randn);
  const auto plain = arma::conv_to<arma::Mat<T>>::from(values);
  const Columns<T> columns(values);
  arma::Mat<T> gram;
  fmt::print("  Gram, float{} {:6} × {:4} {:9.2f} {:9.2f}\n", 8 * sizeof(T), points, size,
             best_milliseconds([&] { columns.products(columns); }),
             best_milliseconds([&] { gram = plain.t() * plain; }));
}

void time_cholesky(std::size_t size) {
  const arma::mat root(2 * size, size, arma::fill::randn);
  const arma::mat matrix = root.t() * root;
  arma::mat factor;
  const auto own = [&] { factorize_cholesky(factor = matrix); };
  const double alone = best_milliseconds(own);
  const double library = best_milliseconds([&] { arma::chol(factor, matrix); });
  ThreadPool(2).post([&] {
    fmt::print("  Cholesky {:18} {:9.2f} {:9.2f}, and {:.2f} on two cores\n", size, alone, library,
               best_milliseconds(own));
  });
}

} // namespace

void time_algebra() {
  fmt::print("\nOwn algebra, in ms\n{:29} {:>9} {:>9}\n", "", "strata", "OpenBLAS");
  for (const auto& [points, size] : {std::pair(10000, 20), {10000, 192}, {2304, 1341}}) {
    time_gram<float>(points, size);
    time_gram<double>(points, size);
  }
  for (const std::size_t size : {300, 1341, 3000}) {
    time_cholesky(size);
  }
}

} // namespace strata

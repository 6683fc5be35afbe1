// Times the training kernel and the all-pairs comparison on one core, through their plugins.
// Any arguments are the widths to time a step at.
#include "benchmarks.hpp"
#include "plugin/call.hpp"
#include "runner/machine.hpp"
#include "sdk/core/thread_pool.hpp"

#include <strata/core/simd.hpp>
#include <strata/similarity/algebra.hpp>

#include <fmt/format.h>

#include <chrono>

namespace strata {

namespace {

/// A trainer reports its progress once a step, which gives the steps' times.
class Stopwatch : public LoneTask {
public:
  void progress(double /*share*/) override {
    const auto now = std::chrono::steady_clock::now();
    laps_.push_back(std::chrono::duration<double>(now - std::exchange(last_, now)).count());
  }
  double median() const { return arma::median(arma::vec(laps_)); }

private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  std::vector<double> laps_;
};

struct Bench {
  Registry registry = Registry::standard();
  Input<Value> problem = call(registry.get("pde.poisson"));

  Input<Value> train(int width, const Setting::Map& parameters, Task* task = nullptr) const {
    const auto network = call(registry.get("network.mlp"), {{"width", {width}}});
    return call(registry.get("train.adam"), parameters,
                {{"problem", single(problem)}, {"network", single(network)}}, task);
  }

  void time_steps(const std::vector<int>& widths) const {
    const double peak = kernel::peak_flops();
    fmt::print("{}, {}, FMA peak {:.0f} GFLOP/s\n\nOne Adam step, 4 layers, 1024 + 256 points\n"
               "  width        ms  of peak\n",
               processor_name(), simd_target(), peak / 1e9);
    for (const int width : widths) {
      const double flops = (72.0 * 1024 + 18 * 256) * width * width;
      Stopwatch watch;
      train(width,
            {{"steps", {std::clamp<std::int64_t>(std::lround(peak / flops), 20, 4000)}},
             {"interior_points", {1024}}},
            &watch);
      fmt::print("  {:5} {:9.4f} {:7.0f}%\n", width, 1e3 * watch.median(),
                 100 * flops / watch.median() / peak);
    }
  }

  void time_pairs() const {
    fmt::print("\nSVCCA of all pairs of 28 layers at 10,000 points\n  width         s\n");
    for (const int width : {20, 192}) {
      Gathered<Value> layers;
      for (std::int64_t seed = 0; seed < 28; ++seed) {
        const auto sampled =
            call(registry.get("sample.activations"), {{"layers", {4}}},
                 {{"model", single(train(width, {{"steps", {0}}, {"seed", {seed}}}))}});
        const auto held = std::make_shared<Activations>();
        held->layers = {to_layer("4", to_matrix(dynamic_cast<Activations&>(*sampled).layers[0]))};
        layers.items.push_back({{{"seed", "seed", seed}}, held});
      }
      fmt::print("  {:5} {:9.3f}\n", width, ThreadPool::timed([&] {
                   call(registry.get("similarity.svcca"), {{"ridge", {1e-6}}}, {{"of", {layers}}});
                 }));
    }
  }
};

} // namespace
} // namespace strata

int main(int count, char** words) try {
  strata::prepare_kernels();
  std::vector<int> widths(count - 1);
  std::transform(words + 1, words + count, widths.begin(),
                 [](const char* word) { return std::stoi(word); });
  const strata::Bench bench;
  bench.time_steps(widths.empty() ? std::vector{8, 13, 20, 33, 48, 96, 131, 192} : widths);
  if (widths.empty()) {
    bench.time_pairs();
    strata::time_algebra();
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

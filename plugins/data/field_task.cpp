#include <strata/networks/examples.hpp>
#include <strata/networks/field_task.hpp>
#include <strata/similarity/algebra.hpp>
#include <strata/stage.hpp>

namespace {

using namespace strata;
using arma::datum;

/// A column for each example.
struct Cases {
  arma::mat inputs, field, targets;
};

/// The index that a uniform number picks from these chances.
arma::uword pick(const arma::vec& chances, double uniform) {
  return std::min<arma::uword>(arma::accu(arma::cumsum(chances) < uniform * arma::accu(chances)),
                               chances.size() - 1);
}

arma::mat softmax(arma::mat logits) {
  logits = arma::exp(logits.each_row() - arma::max(logits));
  return logits.each_row() / arma::sum(logits);
}

constexpr arma::uword beta_side = 50;

/// The standardisation of a and b, which are uniform on 1 to `beta_side`.
Preprocessing make_beta_preprocessing() {
  constexpr double mean = (beta_side + 1) / 2.0;
  const double factor = 1 / std::sqrt((beta_side * beta_side - 1) / 12.0);
  return {.features = {"a", "b"}, .offsets = {mean, mean}, .factors = {factor, factor}};
}

/// All 2,500 pairs (a, b), whatever the count and the stream.
Cases beta_densities(const arma::vec& z) {
  const Preprocessing preprocessing = make_beta_preprocessing();
  Cases cases{arma::mat(2, beta_side * beta_side), arma::mat(z.size(), beta_side * beta_side)};
  const arma::vec values = arma::regspace(1, beta_side);
  arma::uword i = 0;
  for (const double b : values) {
    for (const double a : values) {
      cases.inputs.col(i) =
          arma::vec{preprocessing.standardize(0, a), preprocessing.standardize(1, b)};
      cases.field.col(i) = (a - 1) * arma::log(z) + (b - 1) * arma::log(1 - z);
      ++i;
    }
  }
  cases.field = softmax(cases.field);
  cases.targets = arma::cos(7 * datum::pi * z).t() * cases.field;
  cases.field *= static_cast<double>(z.size());
  return cases;
}

Cases bearings(const arma::vec& z, std::size_t count, const Random& random) {
  constexpr double concentration = 2;
  const arma::vec offsets = arma::linspace(-datum::pi, datum::pi, 720);
  const arma::vec chances = arma::exp(concentration * arma::cos(offsets));
  Cases cases{arma::mat(16, count), arma::mat(z.size(), count)};
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t k = 0; k < 8; ++k) {
      const double seen = 2 * datum::pi * random.uniform(9 * i + 8) +
                          offsets[pick(chances, random.uniform(9 * i + k))];
      cases.inputs.col(i).subvec(2 * k, 2 * k + 1) = arma::vec{std::cos(seen), std::sin(seen)};
      cases.field.col(i) += concentration * arma::cos(z - seen);
    }
  }
  cases.field = softmax(cases.field);
  cases.targets = arma::join_rows(arma::cos(3 * z), arma::sin(3 * z)).t() * cases.field;
  return cases;
}

constexpr std::size_t clique_vertices = 4;
constexpr std::size_t ring_vertices = 6 * clique_vertices;

/// Six cliques of four. The last vertex of each is joined to the first of the next.
FieldDomain ring_of_cliques() {
  FieldDomain ring{"vertex"};
  for (std::size_t vertex = 0; vertex < ring_vertices; ++vertex) {
    ring.positions.push_back(static_cast<double>(vertex));
    const std::size_t next_clique = (vertex / clique_vertices + 1) * clique_vertices;
    for (std::size_t other = vertex + 1; other < next_clique; ++other) {
      ring.neighbours.push_back({vertex, other});
    }
    if (vertex + 1 == next_clique) {
      ring.neighbours.push_back({vertex, next_clique % ring_vertices});
    }
  }
  return ring;
}

Cases diffusion(const FieldDomain& ring, std::size_t count, const Random& random) {
  arma::mat adjacency(ring_vertices, ring_vertices);
  for (const auto& [a, b] : ring.neighbours) {
    adjacency(a, b) = adjacency(b, a) = 1;
  }
  const arma::mat kernel =
      arma::expmat_sym(arma::mat(-0.5 * (arma::diagmat(arma::sum(adjacency)) - adjacency)));
  constexpr std::size_t draws = 8;
  Cases cases{arma::mat(ring_vertices, count)};
  for (std::size_t i = 0; i < count; ++i) {
    const arma::vec chances = kernel.col(random.stream("sources").bits(i) % ring_vertices);
    for (std::size_t draw = 0; draw < draws; ++draw) {
      cases.inputs(pick(chances, random.uniform(draws * i + draw)), i) += 1;
    }
  }
  cases.field = kernel * softmax(arma::log(kernel) * cases.inputs);
  arma::mat projections(4, ring_vertices);
  for (std::size_t i = 0; i < projections.size(); ++i) {
    projections[i] = Random(0).normal(i);
  }
  cases.targets = projections * cases.field;
  return cases;
}

struct FieldTaskPlugin : Stage<FieldTask> {
  static constexpr auto summary = "A regression task with a field behind it, for `probe.field`.";
  static constexpr auto details =
      "The targets are a few numbers, divided by their standard deviation, and the field is what "
      "they are taken from.\n"
      "\"interval\": from (a, b) in {1..50}² to ∫ Beta(φ; a, b)·cos 7πφ, with the Beta density as "
      "the field. All 2,500 pairs serve for both training and testing.\n"
      "\"circle\": from 8 von Mises bearings (κ = 2) to the posterior's E[cos 3θ] and E[sin 3θ], "
      "with the posterior as the field.\n"
      "\"graph\": on a ring of six 4-cliques with K = exp(−L/2), from the counts of 8 draws from a "
      "hidden source's row of K to 4 random projections of the field, which is the posterior times "
      "K.";
  static constexpr auto example = "domain = \"circle\"";

  std::string domain = "interval";

  void declare(Schema& schema) override {
    schema.add("domain", domain, "The field's domain, which chooses one of the tasks above.")
        .one_of({"interval", "circle", "graph"});
  }

  void outline(FieldTask& task) const override {
    const arma::vec z = domain == "circle" ? arma::linspace(0, 2 * datum::pi * 63 / 64, 64)
                                           : arma::linspace(0.005, 0.995, 100);
    task.domain = domain == "graph" ? ring_of_cliques()
                                    : chain_domain({z.begin(), z.end()}, domain == "circle");
    const auto make = [z, name = domain, ring = task.domain](std::size_t count,
                                                             const Random& random) {
      if (name == "graph") {
        return diffusion(ring, count, random);
      }
      return name == "circle" ? bearings(z, count, random) : beta_densities(z);
    };
    const Cases test = make(4000, Random(1));
    const auto examples = [unit = arma::stddev(arma::vectorise(test.targets))](const Cases& cases) {
      const arma::mat targets = cases.targets / unit;
      return Examples{targets.n_cols,
                      {cases.inputs.begin(), cases.inputs.end()},
                      {targets.begin(), targets.end()}};
    };
    task.input = {test.inputs.n_rows};
    if (domain == "interval") {
      task.preprocessing = make_beta_preprocessing();
    }
    for (std::size_t i = 1; i <= test.targets.n_rows; ++i) {
      task.outputs.push_back("target_" + std::to_string(i));
    }
    task.field = to_layer("field", test.field.t());
    pose({false, [=] { return examples(make(20000, Random(2))); }, [=] { return examples(test); }},
         task);
  }
};

} // namespace

STRATA_PLUGIN("data.field_task", FieldTaskPlugin);

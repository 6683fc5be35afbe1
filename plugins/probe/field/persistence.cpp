#include "persistence.hpp"

#include <gudhi/Flag_complex_edge_collapser.h>
#include <gudhi/Persistent_cohomology.h>
#include <gudhi/Simplex_tree.h>

namespace probe {

std::vector<Bar> persistence(int points,
                             const std::vector<std::tuple<int, int, double>>& distances) {
  using Complex = Gudhi::Simplex_tree<>;
  namespace cohomology = Gudhi::persistent_cohomology;
  Complex complex;
  for (int point = 0; point < points; ++point) {
    complex.insert_simplex({point}, 0);
  }
  if (!distances.empty()) {
    // Collapsing edges keeps the diagram, and leaves far fewer triangles.
    for (const auto& [a, b, distance] : Gudhi::collapse::flag_complex_collapse_edges(distances)) {
      complex.insert_simplex({a, b}, distance);
    }
  }
  complex.expansion(2);
  cohomology::Persistent_cohomology<Complex, cohomology::Field_Zp> diagram(complex, true);
  diagram.init_coefficients(2);
  diagram.compute_persistent_cohomology(0);
  std::vector<Bar> bars;
  for (const int dimension : {0, 1}) {
    for (const auto& [birth, death] : diagram.intervals_in_dimension(dimension)) {
      bars.push_back({dimension, birth, std::min(death, 1.0)});
    }
  }
  return bars;
}

} // namespace probe

#include <strata/solvers/random_feature/solver.hpp>

namespace strata {

std::vector<Cell> FittedConstant::to_row() const {
  return {name, value, interval ? Cell(interval->low) : Cell(),
          interval ? Cell(interval->high) : Cell()};
}

} // namespace strata

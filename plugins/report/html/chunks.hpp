#pragma once

#include <strata/reports/document.hpp>
#include <strata/reports/drawing.hpp>

namespace html {

/// The page's data, in compressed parts that it unpacks when a reader asks for them. page/store.js
/// reads them. No text in them is ever parsed as markup or as a script.
class Chunks {
public:
  /// What is done to each figure before it is stored.
  using Prepare = std::function<strata::Figure(const strata::Figure&)>;

  Chunks();

  /// Both return the number of the first chunk, and keep a reference to what they are given.
  std::size_t add(const strata::Gallery& gallery, const Prepare& prepare);
  std::size_t add(const strata::Table& table, const std::string& file);

  /// Packs them all, as elements of the page.
  std::string elements() const;

private:
  std::vector<std::function<std::string()>> packers_;
};

/// The page keeps no more of a table.
inline constexpr std::size_t most_rows = 10'000;

/// So that the page stays small, the maps of a large gallery keep only so many steps between their
/// least and greatest value. It is 0 if they are exact.
std::size_t steps_for(const strata::Gallery& gallery);

} // namespace html

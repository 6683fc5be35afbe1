#include "chunks.hpp"
#include "markup.hpp"

#include <strata/core/parallel.hpp>
#include <strata/reports/wording.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <unordered_map>
#include <utility>

namespace html {
namespace {

using namespace strata;
using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "store.js reads the bytes so");

constexpr std::size_t views_per_chunk = 16;

/// One zlib stream of both. The numbers hold next to no repeats, so none are looked for, which is
/// several times quicker and no larger.
std::string deflated(std::string_view text, std::string_view numbers) {
  z_stream stream{};
  if (deflateInit(&stream, Z_DEFAULT_COMPRESSION) != Z_OK) {
    throw std::bad_alloc();
  }
  constexpr std::size_t room_for_headers = 64;
  std::string bytes(compressBound(text.size()) + compressBound(numbers.size()) + room_for_headers,
                    '\0');
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = static_cast<uInt>(bytes.size());
  const auto feed = [&](std::string_view part, int flush) {
    stream.next_in = reinterpret_cast<const Bytef*>(part.data());
    stream.avail_in = static_cast<uInt>(part.size());
    return deflate(&stream, flush);
  };
  feed(text, Z_BLOCK);
  deflateParams(&stream, Z_DEFAULT_COMPRESSION, Z_RLE);
  const bool has_ended = feed(numbers, Z_FINISH) == Z_STREAM_END;
  bytes.resize(stream.total_out);
  deflateEnd(&stream);
  if (!has_ended) {
    throw Error("A figure's numbers could not be compressed.");
  }
  return bytes;
}

/// A description in JSON, and the arrays that it points into.
class Chunk {
public:
  /// See `steps_for`. Unless it is 0, series are kept in single precision too.
  explicit Chunk(std::size_t steps = 0) : steps_(steps) {}

  Json add(const std::vector<double>& numbers) {
    return steps_ == 0 ? add_raw(numbers) : add_raw(std::vector<float>(std::from_range, numbers));
  }

  Json add(const HeatMap& map) { return steps_ == 0 ? add_raw(map.values) : add_rounded(map); }

  std::string packed(const Json& description) const {
    const std::string line =
        description.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    return base64(deflated(line, arrays_));
  }

private:
  template <class T> Json add_raw(const std::vector<T>& numbers) {
    const std::string_view bytes(reinterpret_cast<const char*>(numbers.data()),
                                 numbers.size() * sizeof(T));
    return {{"array", sizeof(T) == sizeof(float) ? "float" : "double"},
            {"at", store(std::string(bytes))},
            {"count", numbers.size()}};
  }

  /// Returns where the bytes are. Tasks often share an exact solution, or the steps of a curve.
  std::size_t store(std::string bytes) {
    const auto [place, is_new] = places_.try_emplace(std::move(bytes), arrays_.size());
    if (is_new) {
      arrays_ += place->first;
    }
    return place->second;
  }

  /// Each cell's step, less what its neighbours predict, which on a smooth map leaves next to
  /// nothing. Step 0 is a missing cell.
  Json add_rounded(const HeatMap& map) {
    const auto [low, high] = extent_of(map);
    const double step = high > low ? (high - low) / static_cast<double>(steps_) : 0;
    const double per_step = step > 0 ? 1 / step : 0;
    std::string bytes;
    bytes.reserve(2 * map.values.size());
    std::vector<int> below(map.columns + 1);
    std::vector<int> row(map.columns + 1);
    for (const auto values : map.values | std::views::chunk(map.columns)) {
      for (std::size_t i = 0; i < map.columns; ++i) {
        const float value = values[static_cast<std::ptrdiff_t>(i)];
        constexpr double first_and_half = 1.5; // The cast rounds down.
        row[i + 1] =
            std::isfinite(value) ? static_cast<int>((value - low) * per_step + first_and_half) : 0;
        add_integer(row[i + 1] - row[i] - below[i + 1] + below[i], bytes);
      }
      std::swap(row, below);
    }
    return {{"array", "steps"},
            {"at", store(std::move(bytes))},
            {"count", map.values.size()},
            {"columns", map.columns},
            {"low", low},
            {"step", step}};
  }

  /// The sign in the lowest bit, and then seven bits a byte.
  static void add_integer(int value, std::string& bytes) {
    auto bits = static_cast<unsigned>(value < 0 ? -2 * value - 1 : 2 * value);
    for (; bits >= 0x80; bits >>= 7) {
      bytes += static_cast<char>(bits | 0x80);
    }
    bytes += static_cast<char>(bits);
  }

  std::size_t steps_;
  std::string arrays_;
  std::unordered_map<std::string, std::size_t> places_;
};

Json pair_of(const Interval& range) {
  return Json::array({range.low, range.high});
}

Json axis_of(const Panel& panel, bool is_x) {
  constexpr double usual_ticks = 6;
  const FigureAxis& axis = is_x ? panel.x : panel.y;
  const Interval range = range_of(panel, is_x);
  Json ticks = Json::array();
  for (const Tick& tick :
       axis.log&& axis.ticks.empty() ? round_ticks(range, true, usual_ticks) : axis.ticks) {
    const bool is_name = !axis.ticks.empty() && tick.label != to_short_text(tick.position);
    ticks.push_back({{"at", tick.position}, {"label", tick.label}, {"isName", is_name}});
  }
  return {{"label", axis.label},
          {"log", axis.log},
          {"range", pair_of(range)},
          {"ticks", std::move(ticks)}};
}

Json series_of(const Series& series, const Look& look, Chunk& chunk) {
  constexpr std::array styles{"line", "points", "both", "bars", "guide", "links"};
  return {{"name", series.name},
          {"style", styles.at(std::to_underlying(series.style))},
          {"x", chunk.add(series.x)},
          {"y", chunk.add(series.y)},
          {"low", chunk.add(series.low)},
          {"high", chunk.add(series.high)},
          {"shades", chunk.add(series.shades)},
          {"colour", look.colour},
          {"mark", look.mark},
          {"dash", look.dash},
          {"legend", look.legend}};
}

Json panel_of(const Panel& panel, const std::vector<Look>& looks, Chunk& chunk) {
  Json json{{"title", panel.title},         {"x", axis_of(panel, true)},
            {"y", axis_of(panel, false)},   {"isDrawing", is_drawing(panel)},
            {"isMatrix", is_matrix(panel)}, {"series", Json::array()}};
  for (const auto& [series, look] : std::views::zip(panel.series, looks)) {
    json["series"].push_back(series_of(series, look, chunk));
  }
  if (const auto scale = colour_scale(panel)) {
    json["scale"] = {{"label", scale->label},
                     {"range", pair_of(scale->range)},
                     {"isDiverging", scale->is_diverging}};
  }
  if (const auto& map = panel.map) {
    json["map"] = {{"columns", map->columns},   {"rows", map->rows},
                   {"x", pair_of(map->x)},      {"y", pair_of(map->y)},
                   {"values", chunk.add(*map)}, {"hasContours", map->contours},
                   {"xRules", map->x_rules},    {"yRules", map->y_rules}};
  }
  return json;
}

std::string packed_views(std::span<const Gallery::View> views, const Chunks::Prepare& prepare,
                         std::size_t steps) {
  Chunk chunk(steps);
  Json figures = Json::array();
  for (const Gallery::View& view : views) {
    const Figure figure = prepare(*view.figure);
    const auto looks = looks_of(figure);
    Json panels = Json::array();
    for (std::size_t i = 0; i < figure.panels.size(); ++i) {
      panels.push_back(panel_of(figure.panels[i], looks[i], chunk));
    }
    figures.push_back(
        {{"title", figure.title}, {"caption", figure.caption}, {"panels", std::move(panels)}});
  }
  return chunk.packed(figures);
}

Json cell_of(const Cell& cell) {
  return std::visit(
      []<class T>(const T& value) -> Json {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nullptr;
        } else if constexpr (std::is_same_v<T, std::int64_t>) {
          constexpr std::int64_t largest_exact = 1LL << 53; // A script's numbers are doubles.
          return value > largest_exact || value < -largest_exact ? Json(std::to_string(value))
                                                                 : Json(value);
        } else {
          return value;
        }
      },
      cell);
}

std::string packed_table(const Table& table, const std::string& file) {
  const TextTable text = for_reading(table, most_rows);
  Json shown = Json::array();
  for (const std::string& column : text.lines.front()) {
    shown.push_back({{"heading", heading_of(table, column)}, {"source", table.index(column)}});
  }
  Json rows = Json::array();
  for (const auto& row : table.rows | std::views::take(most_rows)) {
    rows.push_back(Json::array_t(std::from_range, row | std::views::transform(cell_of)));
  }
  return Chunk().packed({{"file", file},
                         {"columns", table.columns},
                         {"rows", std::move(rows)},
                         {"shown", std::move(shown)},
                         {"lines", std::span(text.lines).subspan(1)}});
}

} // namespace

std::size_t steps_for(const Gallery& gallery) {
  constexpr std::size_t most_exact = 400'000;
  constexpr std::size_t most_fine = 4'000'000;
  constexpr std::size_t fine_steps = 4000;
  constexpr std::size_t coarse_steps = 250;
  std::size_t numbers = 0;
  for (const Gallery::View& view : gallery.views) {
    for (const Panel& panel : view.figure->panels) {
      numbers += panel.map ? panel.map->values.size() : 0;
      for (const Series& series : panel.series) {
        numbers += 2 * series.y.size();
      }
    }
  }
  if (numbers <= most_exact || gallery.views.size() == 1) {
    return 0;
  }
  return numbers <= most_fine ? fine_steps : coarse_steps;
}

Chunks::Chunks() {
  packers_.emplace_back([] {
    return Chunk().packed({{"sequential", sequential_colours},
                           {"diverging", diverging_colours},
                           {"viewsPerChunk", views_per_chunk}});
  });
}

std::size_t Chunks::add(const Gallery& gallery, const Prepare& prepare) {
  const std::size_t first = packers_.size();
  packers_.emplace_back([&gallery] {
    Json selectors = Json::array();
    for (const std::string& name : gallery.selectors) {
      selectors.push_back(in_words(name));
    }
    Json views = Json::array();
    for (const Gallery::View& view : gallery.views) {
      views.push_back(view.choices);
    }
    return Chunk().packed({{"name", gallery.name}, {"selectors", selectors}, {"views", views}});
  });
  const std::size_t steps = steps_for(gallery);
  for (const auto views : std::span(gallery.views) | std::views::chunk(views_per_chunk)) {
    packers_.emplace_back([views, prepare, steps] { return packed_views(views, prepare, steps); });
  }
  return first;
}

std::size_t Chunks::add(const Table& table, const std::string& file) {
  packers_.emplace_back([&table, file] { return packed_table(table, file); });
  return packers_.size() - 1;
}

std::string Chunks::elements() const {
  std::vector<std::string> packed(packers_.size());
  parallel_for(packed.size(), [&](std::size_t i) { packed[i] = packers_[i](); });
  std::string text;
  for (std::size_t i = 0; i < packed.size(); ++i) {
    text += fmt::format("<script type=\"text/plain\" id=\"chunk{}\">{}</script>\n", i, packed[i]);
  }
  return text;
}

} // namespace html

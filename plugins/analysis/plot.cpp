#include <strata/core/words.hpp>
#include <strata/findings/plotting.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace {
using namespace strata;

using Names = std::vector<std::string>;
using Row = std::vector<Cell>;

bool has(const Names& names, const std::string& name) {
  return std::ranges::contains(names, name);
}

bool row_less(const Row& a, const Row& b) {
  return std::ranges::lexicographical_compare(a, b, cell_less);
}

/// One reading as it is; several as their median and range.
Reading summarise(const std::vector<Reading>& readings) {
  if (readings.size() < 2) {
    return readings.empty() ? Reading{} : readings.front();
  }
  std::vector<double> values;
  values.reserve(readings.size());
  for (const Reading& reading : readings) {
    values.push_back(*reading.value);
  }
  std::ranges::sort(values);
  return {(values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2,
          Interval{values.front(), values.back()}};
}

std::string in_prose(const std::string& column) {
  return "`" + column + "`";
}

/// The cases in which one layer is at the top, or at the bottom.
struct Lead {
  std::vector<double> values;
  std::size_t clear = 0; ///< Those in which its interval does not meet the next layer's.
  bool has_intervals = true;

  void add(const Reading& own, const Reading& next) {
    values.push_back(*own.value);
    has_intervals = has_intervals && own.interval && next.interval;
    if (has_intervals &&
        (own.interval->low > next.interval->high || own.interval->high < next.interval->low)) {
      ++clear;
    }
  }
};

struct Plot : Stage<Findings> {
  static constexpr auto summary = "Draws columns of any stage's table against an axis or a column.";
  static constexpr auto details =
      "`x` and `by` name gathered axes or columns, of numbers or of names. The columns `NAME_low` "
      "and `NAME_high` become a band around `NAME`. Where several rows fall on one point, as the "
      "errors of many seeds do, their median is drawn with a band from the least to the greatest. "
      "The table `points` holds what is drawn. A sentence lists a few names along `x`, or gives "
      "the extremes of many, or those among layers.";
  static constexpr auto example = "of = \"@generality\"\nover = [\"size\"]\nx = \"size.width\"\n"
                                  "y = \"specificity\"\nby = \"layer\"";

  Gathered<Value> of;
  std::optional<std::string> table, title;
  std::string x;
  Names y, by;
  bool log_x = false, log_y = false;

  void declare(Schema& schema) override {
    schema.input("of", of, "Any stage that makes a table.");
    schema.add("table", table, "Which table; by default the first that has the first `y`.");
    schema.add("x", x, "The axis or column along the bottom.").required();
    schema.add("y", y, "Columns of numbers, with a panel for each.").required();
    schema.add("by", by, "Axes or columns, with a line for each combination of their values.");
    schema.add("log_x", log_x, "Draw x on a logarithmic scale, if it is of numbers.");
    schema.add("log_y", log_y, "Draw y on a logarithmic scale.");
    schema.add("title", title, "The figure's title; by default it names y and x.");
  }

  void outline(Findings& made) const override {
    if (y.empty()) {
      throw ParameterError("y", "Name at least one column.");
    }
    const Table source = merged();
    const Names own(source.columns.begin() + static_cast<std::ptrdiff_t>(source.label_columns),
                    source.columns.end());
    std::set<std::string> used;
    const auto check = [&](const char* key, const Names& names, const Names& valid) {
      for (const std::string& name : names) {
        if (!has(valid, name)) {
          throw ParameterError(key, fmt::format("'{}' is not a column of the table '{}'{}. {}",
                                                name, source.name,
                                                &valid == &own ? "" : ", nor an axis in `over`",
                                                suggest(name, valid)));
        }
        if (!used.insert(name).second) {
          throw ParameterError(key, fmt::format("'{}' is used twice in this plot.", name));
        }
      }
    };
    check("x", {x}, source.columns);
    check("by", by, source.columns);
    check("y", y, own);

    Names labels;
    Names columns;
    for (const std::string& name : source.columns) {
      if (name == x || has(by, name)) {
        (has(own, name) ? columns : labels).push_back(name);
      }
    }
    for (const std::string& name : interval_columns(y)) {
      if (has(columns, name)) {
        throw ParameterError("y", fmt::format("'{}' is already drawn as a band.", name));
      }
      columns.push_back(name);
    }

    made.content.tables.emplace_back("points", columns, labels).display_names =
        source.display_names;
    made.methods = {""}; // It only draws.
  }

  void run(Findings& made, Task& /*task*/) const override {
    Table& points = made.table("points");
    const std::size_t most_rows = fill_points(points);
    Figure figure{"plot", title.value_or(fmt::format("{} against {}", fmt::join(y, ", "), x))};
    std::size_t hidden = 0;
    bool has_bands = false;
    for (const std::string& column : y) {
      const Panel& panel = figure.panels.emplace_back(draw(points, column, hidden));
      has_bands |= std::ranges::any_of(panel.series, [](auto& line) { return !line.low.empty(); });
    }
    figure.caption =
        by.empty() ? ""
                   : fmt::format("There is a {} for each {}.",
                                 is_joined(points) ? "line" : "colour", fmt::join(by, " and "));
    if (most_rows > 1) {
      figure.caption += fmt::format(" Each point is the median of up to {} values, and its range "
                                    "runs from the least to the greatest.",
                                    most_rows);
    } else if (has_bands) {
      figure.caption += is_joined(points) ? " Bands are the source's intervals."
                                          : " Bars are the source's intervals.";
    }
    if (hidden > 0) {
      figure.caption +=
          fmt::format(" Points left out, as a logarithmic scale cannot show them: {}.", hidden);
    }
    figure.caption.erase(0, figure.caption.find_first_not_of(' '));
    made.content.figures = {figure};
    made.content.verdicts = by.empty() ? listings(points) : extremes(points);
  }

private:
  /// Numbers have an order, and so have layers, whatever their names.
  bool is_joined(const Table& points) const {
    return x.starts_with("layer") || std::ranges::all_of(points.rows, [&](const Row& row) {
             return to_number(row[points.index(x)]).has_value();
           });
  }

  static std::string text_of(const Reading& reading) {
    const auto& [value, band] = reading;
    return to_short_text(*value) +
           (band ? fmt::format(" ({} to {})", to_short_text(band->low), to_short_text(band->high))
                 : "");
  }

  /// Where layers are `x` or the one `by`: in which the first `y` is highest and lowest most often.
  std::vector<std::string> extremes(const Table& points) const {
    if (by.size() != 1) {
      return {};
    }
    const bool ranks_by = by.front().starts_with("layer");
    const std::string& ranked = ranks_by ? by.front() : x;
    const std::string& cases = ranks_by ? x : by.front();
    std::map<Cell, std::vector<std::pair<Reading, Cell>>> by_case;
    for (const Row& row : points.rows) {
      if (const Reading reading = read(points, row, y.front()); reading.value) {
        by_case[row[points.index(cases)]].emplace_back(reading, row[points.index(ranked)]);
      }
    }
    std::erase_if(by_case, [](const auto& each) { return each.second.size() < 2; });
    if (by_case.size() < 2 || !ranked.starts_with("layer")) {
      return {};
    }
    std::vector<std::string> sentences;
    for (const double sign : {1.0, -1.0}) {
      std::map<Cell, Lead> leads;
      for (auto& [name, readings] : by_case) {
        std::ranges::stable_sort(readings, std::greater(),
                                 [&](const auto& each) { return sign * *each.first.value; });
        leads[readings[0].second].add(readings[0].first, readings[1].first);
      }
      const auto& [layer, lead] = *std::ranges::max_element(
          leads, {}, [](const auto& each) { return each.second.values.size(); });
      const auto [low, high] = std::ranges::minmax(lead.values);
      sentences.push_back(fmt::format(
          "In this run {} is {} in layer {} for {} of the {} values of {}, at {}{}{}.",
          in_prose(y.front()), sign > 0 ? "highest" : "lowest", to_text(layer), lead.values.size(),
          by_case.size(), in_prose(cases), to_short_text(low),
          low == high ? "" : " to " + to_short_text(high),
          lead.has_intervals
              ? fmt::format("; in {} of those, its interval is clear of the next layer's",
                            lead.clear)
              : ""));
    }
    return sentences;
  }

  /// A few named things are worth a sentence for each column. It keeps their order, since nothing
  /// here tells whether they would rank alike again.
  std::vector<std::string> listings(const Table& points) const {
    constexpr std::size_t few = 4;
    std::vector<std::string> sentences;
    for (const std::string& column : y) {
      std::vector<std::string> items;
      std::vector<double> values;
      for (const Row& row : points.rows) {
        const Reading reading = read(points, row, column);
        if (reading.value && !to_number(row[0])) {
          items.push_back(fmt::format("{} for {}", text_of(reading), to_text(row[0])));
          values.push_back(*reading.value);
        }
      }
      if (items.size() > 1 && items.size() <= few) {
        sentences.push_back(fmt::format("In this run {} is {}.", in_prose(column), listed(items)));
      } else if (items.size() > few && std::ranges::min(values) == std::ranges::max(values)) {
        sentences.push_back(fmt::format("In this run {} is {} for all.", in_prose(column),
                                        to_short_text(values.front())));
      } else if (items.size() > few) {
        const auto [low, high] = std::ranges::minmax_element(values);
        sentences.push_back(fmt::format("In this run {} ranges from {} to {}.", in_prose(column),
                                        items[low - values.begin()], items[high - values.begin()]));
      }
    }
    return sentences;
  }

  std::string table_name() const {
    Names names;
    for (const auto& item : of.items) {
      for (const Table& candidate : item.value->content.tables) {
        if (table ? candidate.name == *table : has(candidate.columns, y.front())) {
          return candidate.name;
        }
        names.push_back(candidate.name);
      }
    }
    if (names.empty()) {
      throw ParameterError("of", "This stage makes no table to plot.");
    }
    if (table) {
      throw ParameterError(
          "table", fmt::format("There is no table '{}'. {}", *table, suggest(*table, names)));
    }
    return names.front();
  }

  Table merged() const { return merge_tables(of.items, table_name()); }

  /// Returns the most rows that fell on one point.
  std::size_t fill_points(Table& points) const {
    const Table source = merged();
    std::map<Row, std::vector<const Row*>, decltype(&row_less)> groups(row_less);
    for (const Row& row : source.rows) {
      Row key;
      for (std::size_t i = 0; i <= by.size(); ++i) {
        key.push_back(row[source.index(points.columns[i])]);
      }
      if (row[source.index(x)] != Cell{}) {
        groups[key].push_back(&row);
      }
    }
    // Rows keep the order in which they came, since that of names (of layers, say) means something.
    std::map<const Row*, Row> in_order;
    std::size_t most_rows = 0;
    for (const auto& [key, rows] : groups) {
      Row& point = in_order[rows.front()] = key;
      for (const std::string& column : y) {
        const std::vector<Reading> readings = readings_of(source, rows, column);
        most_rows = std::max(most_rows, readings.size());
        summarise(readings).append_to(point);
      }
    }
    for (auto& [first, point] : in_order) {
      points.add(std::move(point));
    }
    return most_rows;
  }

  static std::vector<Reading> readings_of(const Table& source, const std::vector<const Row*>& rows,
                                          const std::string& column) {
    std::vector<Reading> readings;
    for (const Row* row : rows) {
      const Cell& cell = (*row)[source.index(column)];
      if (to_number(cell)) {
        readings.push_back(read(source, *row, column));
      } else if (cell != Cell{}) {
        throw ParameterError("y", fmt::format("The column '{}' holds '{}', which is not a number.",
                                              column, to_text(cell)));
      }
    }
    return readings;
  }

  Panel draw(const Table& points, const std::string& column, std::size_t& hidden) const {
    Row xs;
    for (const Row& row : points.rows) {
      xs.push_back(row[points.index(x)]);
    }
    const Places places(xs);
    Panel panel{
        "", places.axis(get_display_name(points, x)), {get_display_name(points, column), log_y}};
    panel.x.log = log_x && places.are_numbers();

    std::map<std::string, std::map<double, Reading>> lines;
    for (std::size_t i = 0; i < xs.size(); ++i) {
      Labels labels;
      for (const std::string& name : by) {
        labels.push_back({name, name, points.rows[i][points.index(name)]});
      }
      const std::string name = to_text(labels);
      if (!lines.contains(name)) {
        panel.series.push_back(
            {name, is_joined(points) ? Series::Style::line_and_points : Series::Style::points});
      }
      lines[name][places(xs[i])] = read(points, points.rows[i], column);
    }
    for (Series& series : panel.series) {
      for (const auto& [place, reading] : lines[series.name]) {
        if (reading.value && ((panel.x.log && place <= 0) || (log_y && *reading.value <= 0))) {
          ++hidden;
        } else {
          add_point(series, place, reading);
        }
      }
    }
    return panel;
  }
};

} // namespace

STRATA_PLUGIN("analysis.plot", Plot);

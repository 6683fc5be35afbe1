#include "sdk/networks/training/matching.hpp"

#include <strata/io/csv.hpp>
#include <strata/sampling/sampling.hpp>

#include <algorithm>
#include <mutex>

namespace strata {
namespace {

/// Reads the problem's coordinates, or its features, from a table, and applies `preprocessing`. All
/// tasks of a sweep share one copy of a file's points, for as long as any of them is alive.
std::shared_ptr<const Points> read_points(const std::filesystem::path& path, const Problem& problem,
                                          const Preprocessing& preprocessing,
                                          const TableFormat& format) {
  const std::vector<std::string> names =
      problem.coordinates.empty() ? problem.preprocessing.features : names_of(problem.coordinates);
  if (names.empty() || problem.graph || problem.preprocessing.normalizes_rows) {
    throw Error(ErrorCode::type_mismatch,
                "The model's inputs are not coordinates or a table's features, so it cannot be "
                "sampled at points.");
  }
  static std::mutex mutex;
  using Request = std::tuple<std::string, std::vector<std::string>, TableFormat,
                             std::vector<double>, std::vector<double>>;
  static std::map<Request, std::weak_ptr<Points>> points_by_request;
  const Request request{path, names, format, preprocessing.offsets, preprocessing.factors};
  const std::lock_guard lock(mutex);
  auto points = points_by_request[request].lock();
  if (!points) {
    points = std::make_shared<Points>(Points{problem.coordinates});
    const auto columns = read_columns(path, names, {}, format);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      points->batch.points = columns[i].size();
      for (const double value : columns[i]) {
        points->batch.inputs.push_back(preprocessing.standardize(i, value));
      }
    }
    points_by_request[request] = points;
  }
  return points;
}

} // namespace

void Sampling::declare(Schema& schema) {
  schema.input("model", model, "The trained network.");
  schema
      .add("grid", grid_size_,
           "Points along each side of a grid over the domain. By default there "
           "are about 10,000 in all.")
      .at_least(2);
  schema.add("points", file_,
             "A CSV file of points, with a column for each coordinate, or for each raw feature of "
             "a table's model.");
  table_keys_.declare(schema, {"points"});
  schema.add("first", max_point_count_, "Take only this many of a data set's test inputs.")
      .at_least(2);
  schema.add("at", training_fraction_, "The checkpoint, as a share of the training.").within(0, 1);
}

std::shared_ptr<const Points> Sampling::get_points() const {
  if (max_point_count_ && !model->problem->coordinates.empty()) {
    throw ParameterError("first", "This is for data sets. A PDE takes `grid` or `points`.");
  }
  if (file_ && (grid_size_ || max_point_count_)) {
    throw ParameterError("points", Error(ErrorCode::conflicting_keys,
                                         grid_size_ ? "Give `grid` or `points`, not both."
                                                    : "Give `first` or `points`, not both."));
  }
  const TableFormat format = get_file_format();
  try {
    auto points = file_
                      ? read_points(*file_, *model->problem, model->problem->preprocessing, format)
                      : model->problem->sample(grid_size_, max_point_count_);
    if (points->batch.points == 0) {
      throw Error(ErrorCode::out_of_range,
                  "No point of the grid lies in the domain. Make it finer.");
    }
    return points;
  } catch (const Error& error) {
    throw ParameterError(file_ ? "points" : "grid", error);
  }
}

std::shared_ptr<const Points> Sampling::get_reference_points() const {
  auto inputs = get_points();
  const Problem& problem = *model->problem;
  if (file_) {
    return read_points(*file_, problem, {}, get_file_format());
  }
  if (problem.variants && problem.variants->source) {
    return problem.variants->source->sample(grid_size_, max_point_count_);
  }
  return inputs;
}

TableFormat Sampling::get_file_format() const {
  return table_keys_.get_format("points");
}

std::size_t Sampling::get_checkpoint_index() const {
  return model->checkpoint_at(training_fraction_);
}

} // namespace strata

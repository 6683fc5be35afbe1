// Saved models, which predict on arrays.
#include "bindings.hpp"
#include "plugin/call.hpp"

#include <strata/pde/prediction.hpp>

#include <fmt/format.h>

namespace strata::python {
namespace {

/// A row for each feature, as a batch has them.
using Rows = nb::ndarray<const double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

/// For a model of a data set, whose file cannot rebuild a plugin's ops and, before format 3, lacks
/// the inputs' shape.
Inputs context_of(const Registry& registry, const nb::dict& data_set) {
  const auto shape = nb::cast<std::vector<std::size_t>>(data_set["shape"]);
  const auto problem = std::make_shared<Problem>();
  problem->input = {shape.at(0), shape.at(1), shape.at(2)};
  problem->outputs = nb::cast<std::vector<std::string>>(data_set["outputs"]);
  Inputs inputs{{"problem", single(problem)}};
  if (data_set.contains("plugin")) {
    inputs["network"] = single(call(registry.get(nb::cast<std::string>(data_set["plugin"])),
                                    to_map(data_set["parameters"])));
  }
  return inputs;
}

class Predictor {
public:
  /// It is not scored, so a stand-in for its problem does.
  Predictor(const std::string& loader, const std::string& path, const nb::dict& data_set) {
    const Registry registry = Registry::built_in();
    const auto stage = configure(registry.get(loader), {{"path", {path}}},
                                 data_set.empty() ? Inputs() : context_of(registry, data_set));
    const std::shared_ptr<Value> value = stage->make_outline(0);
    LoneTask task;
    fill_checked(*stage, *value, task);
    model_ = std::dynamic_pointer_cast<const Model>(value);
  }

  nb::object predict(const Rows& rows) const {
    if (const std::size_t size = model_->problem->input.size(); rows.shape(0) != size) {
      throw Error(ErrorCode::shape_mismatch,
                  fmt::format("The model takes {} numbers for each point, and is given {}.", size,
                              rows.shape(0)),
                  {{"expected", std::to_string(size)}, {"value", std::to_string(rows.shape(0))}});
    }
    Batch batch{.points = rows.shape(1), .inputs = {rows.data(), rows.data() + rows.size()}};
    std::vector<double> values;
    if (rows.shape(1) > 0) {
      const nb::gil_scoped_release others_may_run;
      const PredictionPoints points(*model_, std::move(batch));
      values = model_->predict(points.batch);
      points.mask_outside(values);
    }
    return to_python(std::move(values), rows.shape(1), model_->problem->outputs.size());
  }

private:
  std::shared_ptr<const Model> model_;
};

} // namespace

void bind_models(nb::module_& module) {
  nb::class_<Predictor>(module, "Predictor")
      .def(nb::init<const std::string&, const std::string&, const nb::dict&>())
      .def("predict", &Predictor::predict);
}

} // namespace strata::python

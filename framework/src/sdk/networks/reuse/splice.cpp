#include "sdk/networks/training/matching.hpp"

#include <strata/networks/assembly.hpp>
#include <strata/networks/evaluator.hpp>
#include <strata/networks/scoring.hpp>
#include <strata/networks/splice.hpp>

#include <fmt/format.h>

namespace strata {
namespace {

/// A dense linear layer at each position.
class AffineOp : public GenericOp<AffineOp> {
public:
  explicit AffineOp(std::size_t features) : features_(features) {}

  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    return {.output = {features_, inputs[0].height, inputs[0].width},
            .tensors = {{"weight", {features_, inputs[0].features}}, {"bias", {features_}}},
            .is_fixed = true};
  }
  Setting::Map description() const override { return {{"type", {"affine"}}}; }

  template <class T> void apply(const Forward<T>& pass) const {
    const Tile<T>& input = pass.inputs[0];
    const std::size_t given = pass.shapes[0].features;
    const std::size_t positions = input.rows / given;
    for (std::size_t position = 0; position < positions; ++position) {
      multiply<T>({pass.weights, given, 1}, {input.at(position), given, positions * input.pitch},
                  {pass.output.at(position), features_, positions * pass.output.pitch},
                  input.columns());
    }
    for (std::size_t row = 0; row < pass.output.rows; ++row) {
      for (T& value : std::span(pass.output.at(row), pass.output.points)) {
        value += pass.weights[features_ * given + row / positions];
      }
    }
  }
  template <class T>
  void reverse(const Forward<T>& /*pass*/, const Backward<T>& /*adjoints*/) const {
    throw Error("A spliced network is only scored, and never trained.");
  }

private:
  std::size_t features_;
};

const Shape& shape_of(const Model& model, std::size_t layer) {
  return model.architecture->nodes()[model.architecture->layer_node(layer)].layout.output;
}

} // namespace

Batch points_to_fit(const Model& model) {
  constexpr std::size_t points_a_feature = 8;
  std::size_t points = 1024;
  for (std::size_t layer = 1; layer <= model.architecture->depth(); ++layer) {
    points = std::max(points, points_a_feature * shape_of(model, layer).features);
  }
  const Term& term = *model.problem->terms.front();
  Batch batch;
  term.draw(Random(0).stream("splice"), 0, term.fixed_points.value_or(points), batch);
  batch.noise.reset();
  return batch;
}

LayerSample::LayerSample(const Model& model, std::size_t layer, const Batch& batch) {
  const Shape& shape = shape_of(model, layer);
  centred.set_size(batch.points * shape.height * shape.width, shape.features);
  Evaluator<double>(model.architecture)
      .activations(batch, {0, batch.points}, model.weights(), model.architecture->layer_node(layer),
                   {centred.memptr(), centred.size()});
  means = arma::mean(centred, 0);
  centred.each_row() -= means;
}

void require_joinable(const Model& front, const Model& back, std::size_t layer) {
  for (const Model* model : {&front, &back}) {
    model->require_layers();
    if (layer > model->architecture->depth()) {
      throw Error(ErrorCode::out_of_range, fmt::format("A model has no layer {}, only 1 to {}.",
                                                       layer, model->architecture->depth()));
    }
  }
  if (back.problem->terms.empty()) {
    throw Error(ErrorCode::missing_value,
                "The model has no problem to be scored on. Give `data.model` its `problem`.");
  }
  if (has_conflicting_preprocessing(*front.problem, *back.problem)) {
    throw Error(ErrorCode::shape_mismatch,
                "The models differ in their features, or in the standardisation of those, so one "
                "cannot run on the other's inputs. Train both on the same rows and features.");
  }
  const Shape& a = shape_of(front, layer);
  const Shape& b = shape_of(back, layer);
  if (front.problem->input != back.problem->input || a.height != b.height || a.width != b.width) {
    throw Error(
        ErrorCode::shape_mismatch,
        fmt::format("The models differ in their inputs, or in the positions of layer {}.", layer));
  }
}

Splice::Splice(const Input<Model>& front, std::size_t layer, const AffineMap& map,
               const Input<Model>& back) {
  Assembly assembly;
  Assembly::Copies of_front{{0, Blueprint::input()}};
  const auto cut = assembly.copy(front, front->architecture->layer_node(layer), of_front);
  std::vector<double> weights(std::from_range, map.matrix);
  weights.append_range(arma::rowvec(map.to - map.from * map.matrix));
  const auto joint = assembly.apply(std::make_shared<AffineOp>(map.matrix.n_cols), {cut}, weights);
  Assembly::Copies of_back{{0, Blueprint::input()}, {back->architecture->layer_node(layer), joint}};
  assembly.copy(back, back->architecture->output_node(), of_back);

  model_.problem = back->problem;
  model_.architecture = std::make_shared<Architecture>(assembly.blueprint, back->problem->input,
                                                       back->problem->outputs.size());
  model_.content.checkpoints = {assembly.weights()};
}

double Splice::loss() const {
  double total = 0;
  for (std::size_t term = 0; term < model_.problem->terms.size(); ++term) {
    total += fresh_loss(model_, *model_.problem, term);
  }
  return total;
}

} // namespace strata

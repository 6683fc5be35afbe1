// Presents a data set to a model that was trained on another one.
#include "sdk/networks/training/matching.hpp"

#include <strata/networks/model.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace strata {
namespace {

using Names = std::vector<std::string>;

/// The first few names, for a message.
std::string format_names(const Names& names) {
  constexpr std::size_t max_count = 8;
  std::string text;
  for (const std::string& name : std::span(names).first(std::min(max_count, names.size()))) {
    text += fmt::format("{}'{}'", text.empty() ? "" : ", ", name);
  }
  return names.size() > max_count ? fmt::format("{} and {} more", text, names.size() - max_count)
                                  : text;
}

void require_features(const Names& expected, const Names& actual) {
  if (expected == actual) {
    return;
  }
  std::map<std::string_view, std::size_t> counts;
  for (const std::string& name : actual) {
    ++counts[name];
  }
  for (const std::string& name : expected) {
    if (counts[name] != 1) {
      throw Error(ErrorCode::shape_mismatch,
                  fmt::format("The model needs one column for its feature '{}', and the problem "
                              "has {}. The model's "
                              "features are {}, and the problem's are {}. Features are matched by "
                              "name, so rename the "
                              "columns.",
                              name, counts[name], format_names(expected), format_names(actual)));
    }
  }
}

/// The preprocessing that gives a model of `trained` the inputs that it expects from `problem`.
const Preprocessing& select_preprocessing(const Problem& trained, const Problem& problem) {
  if (!has_conflicting_preprocessing(trained, problem)) {
    return problem.preprocessing;
  }
  const Preprocessing& expected = trained.preprocessing;
  const Preprocessing& actual = problem.preprocessing;
  if (expected.features.empty() != actual.features.empty()) {
    throw Error(ErrorCode::shape_mismatch,
                fmt::format("The model was trained on {}, and the problem has {}, so their inputs "
                            "cannot be matched. Give both the same kind of data.",
                            expected.features.empty() ? "images" : "named features",
                            actual.features.empty() ? "images" : "named features"));
  }
  if (expected.features.empty()) {
    throw Error(ErrorCode::shape_mismatch,
                "Only one of the model's training images and the problem's images are bytes, which "
                "are divided by 255, so the scale of the others is unknown. Save both with the "
                "same type.");
  }
  require_features(expected.features, actual.features);
  if (expected.normalizes_rows != actual.normalizes_rows) {
    throw Error(ErrorCode::shape_mismatch,
                fmt::format("The model was trained with `normalize_features = {}`. Set the same in "
                            "the problem.",
                            expected.normalizes_rows));
  }
  if (!problem.variants || !problem.variants->data.with_preprocessing) {
    throw Error(ErrorCode::shape_mismatch,
                fmt::format("The problem cannot reorder or rescale its features. The model needs "
                            "exactly {}, in this order and with the scaling of its training.",
                            format_names(expected.features)));
  }
  return expected;
}

/// The outputs of a model of `trained`, once they are known to cover the classes of `problem`.
const Names& select_outputs(const Problem& trained, const Problem& problem) {
  const bool has_classes =
      problem.graph || (problem.variants && problem.variants->data.has_classes);
  if (!has_classes || !trained.coordinates.empty() || trained.outputs == problem.outputs) {
    return problem.outputs;
  }
  const auto is_known = [&](const std::string& name) {
    return std::ranges::contains(trained.outputs, name);
  };
  if (!problem.variants || !std::ranges::all_of(problem.outputs, is_known)) {
    throw Error(
        ErrorCode::shape_mismatch,
        fmt::format(
            "The model's classes are {}, and the problem's are {}. Classes are matched by name, so "
            "rename the labels. To train on new classes, use `network.graft` with `freeze = "
            "false`.",
            format_names(trained.outputs), format_names(problem.outputs)));
  }
  return trained.outputs;
}

/// Changes the targets of `data` from indices into `from` to indices into `to`.
void renumber_classes(DataSet& data, const Names& from, const Names& to) {
  std::vector<float> indices;
  indices.reserve(from.size());
  for (const std::string& name : from) {
    indices.push_back(static_cast<float>(std::ranges::find(to, name) - to.begin()));
  }
  for (auto* load : {&data.train, &data.test}) {
    *load = [indices, load_original = *load] {
      Examples examples = load_original();
      for (float& target : examples.targets) {
        target = indices.at(static_cast<std::size_t>(target));
      }
      return examples;
    };
  }
}

Input<Problem> make_variant(const Input<Problem>& source, const Preprocessing& preprocessing,
                            const Names& outputs) {
  const auto variant = std::make_shared<Problem>();
  variant->statement = source->substance();
  variant->mathematics = source->identity();
  variant->input = source->input;
  variant->preprocessing = preprocessing;
  variant->outputs = outputs;
  DataSet data = source->variants->data;
  if (preprocessing != source->preprocessing) {
    data = data.with_preprocessing(preprocessing);
    variant->input = {preprocessing.features.size()};
  }
  if (outputs != source->outputs) {
    renumber_classes(data, source->outputs, outputs);
  }
  pose(data, *variant);
  variant->variants->source = source;
  return variant;
}

Input<Problem> get_variant(const Input<Problem>& source, const Preprocessing& preprocessing,
                           const Names& outputs) {
  const auto is_match = [&](const Input<Problem>& problem) {
    return problem && problem->preprocessing == preprocessing && problem->outputs == outputs;
  };
  if (is_match(source)) {
    return source;
  }
  DataSetVariants& variants = *source->variants;
  const std::lock_guard lock(variants.mutex);
  for (const auto& cached : variants.problems) {
    if (Input<Problem> variant = cached.lock(); is_match(variant)) {
      return variant;
    }
  }
  Input<Problem> variant = make_variant(source, preprocessing, outputs);
  std::erase_if(variants.problems, [](const auto& cached) { return cached.expired(); });
  variants.problems.emplace_back(variant);
  return variant;
}

} // namespace

bool has_conflicting_preprocessing(const Problem& first, const Problem& second) {
  // `layout` is left out: every layout gives the network the same channels, height and width.
  const auto get_key = [](const Preprocessing& value) {
    return std::tie(value.features, value.offsets, value.factors, value.normalizes_rows);
  };
  return first.preprocessing != Preprocessing() && second.preprocessing != Preprocessing() &&
         get_key(first.preprocessing) != get_key(second.preprocessing);
}

Input<Problem> match_features(const Model& model, const Input<Problem>& problem) {
  return get_variant(problem, select_preprocessing(*model.problem, *problem), problem->outputs);
}

Input<Problem> match_problem(const Model& model, const Input<Problem>& problem) {
  const Preprocessing& preprocessing = select_preprocessing(*model.problem, *problem);
  return get_variant(problem, preprocessing, select_outputs(*model.problem, *problem));
}

} // namespace strata

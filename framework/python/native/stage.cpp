// A function as a general stage, which makes activations or tables.
#include "plugins.hpp"

#include <strata/io/masks.hpp>
#include <strata/model_io/model_writer.hpp>

#include <fmt/format.h>

#include <cstring>

namespace strata::python {
namespace {

template <class T> using Flat = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

struct NamedInput {
  std::string name;
  bool is_required = true;
  Gathered<Value> given;
};

/// What all of a stage's tasks have in common.
struct Definition {
  Host* host;
  nb::handle description;
  Arguments arguments;
  std::vector<NamedInput> inputs;
  double seconds;
  std::optional<double> solved_over, solved_under;
};

nb::object layer_to_python(const Layer& layer) {
  std::vector<double> values(layer.points * layer.neurons());
  layer.read(0, layer.points, values.data());
  nb::list kept;
  for (std::size_t point = 0; layer.mask && point < layer.points; ++point) {
    kept.append(nb::cast(std::vector(std::from_range, layer.mask->of(point))));
  }
  return nb::make_tuple(to_text(layer.name),
                        to_python(std::move(values), layer.points, layer.neurons()),
                        nb::make_tuple(layer.shape.features, layer.shape.height, layer.shape.width),
                        layer.has_tokens, kept);
}

nb::object input_to_python(const Labelled<Value>& item) {
  const Content& content = item.value->content;
  nb::list layers;
  if (const auto* activations = dynamic_cast<const Activations*>(item.value.get())) {
    for (const Layer& layer : activations->layers) {
      layers.append(layer_to_python(layer));
    }
  }
  nb::list tables;
  for (const Table& table : content.tables) {
    tables.append(to_python(table));
  }
  nb::dict files;
  const std::vector<File> derived = get_derived_files(*item.value);
  for (const auto* some : {&content.files, &derived}) {
    for (const File& file : *some) {
      files[file.name.c_str()] = nb::bytes(file.bytes.data(), file.bytes.size());
    }
  }
  return nb::make_tuple(to_python(item.labels), layers, tables, files, content.verdicts);
}

/// The bytes of one of a value's checkpoints, which are there once its task has run.
ByteSource stored_bytes(const Value& value, std::size_t index, std::size_t size) {
  const auto read = [&value, index](std::size_t offset, std::size_t count, char* to) {
    const auto bytes = std::visit([](const auto& all) { return std::as_bytes(std::span(all)); },
                                  value.content.checkpoints.at(index));
    if (offset + count > bytes.size()) {
      throw Error(ErrorCode::shape_mismatch,
                  "The stored layers are smaller than the stage declares.");
    }
    std::memcpy(to, bytes.data() + offset, count);
  };
  return {.size = size, .open_reader = [read] { return ByteSource::Reader(read); }};
}

void add_layers(nb::handle outline, Activations& made) {
  for (const nb::handle each : nb::object(outline.attr("layers"))) {
    const auto bytes = attribute<std::size_t>(each, "bytes");
    const StoredArray array(attribute<std::string>(each, "name"),
                            attribute<std::vector<std::size_t>>(each, "shape"),
                            {.kind = 'f', .item_size = attribute<std::size_t>(each, "item_bytes")},
                            stored_bytes(made, made.layers.size(), bytes), 0);
    Layer layer = array.make_layer(attribute<std::vector<std::string>>(each, "roles"));
    layer.epsilon = attribute<double>(each, "epsilon");
    if (const nb::object mask = each.attr("mask"); !mask.is_none()) {
      layer = masked(layer, read_mask(to_array("mask", mask), layer));
    }
    made.layers.push_back(std::move(layer));
    made.estimate.bytes += 2 * static_cast<double>(bytes); // Python's copy, and the stored one.
  }
}

Weights to_weights(nb::handle array) {
  if (Flat<float> single; nb::try_cast(array, single, false)) {
    return std::vector(single.data(), single.data() + single.size());
  }
  const auto values = nb::cast<Flat<double>>(array);
  return std::vector(values.data(), values.data() + values.size());
}

std::vector<Table> to_tables(nb::handle list) {
  std::vector<Table> tables;
  for (const nb::handle parts : list) {
    tables.push_back(to_table(parts));
  }
  return tables;
}

template <class Made> class FunctionStage : public Stage<Made>, public TracedStage {
public:
  explicit FunctionStage(Definition definition) : own_(std::move(definition)) {}

  void declare(Schema& schema) override {
    for (NamedInput& input : own_.inputs) {
      schema.input(input.name, input.given, "What another stage made.").is_required =
          input.is_required;
    }
    own_.arguments.declare(schema);
  }

  void outline(Made& made) const override {
    made.estimate.seconds = own_.seconds;
    own_.host->ask([&] {
      const nb::object outline = own_.description.attr("outline")(own_.arguments.given());
      made.content.tables = to_tables(outline.attr("tables"));
      if constexpr (std::is_same_v<Made, Activations>) {
        add_layers(outline, made);
        made.is_checked = is_scored();
      }
    });
    if (is_scored()) {
      made.content.tables.push_back(summary());
    }
  }

  void run(Made& made, Task& task) const override {
    own_.host->ask([&] {
      task.progress(0); // Another task may have failed while this one waited.
      const nb::object output = own_.description.attr("run")(own_.arguments.given(), inputs());
      trace_ = attribute<std::string>(output, "trace");
      Content& content = made.content;
      content.tables = to_tables(output.attr("tables"));
      content.verdicts = attribute<std::vector<std::string>>(output, "verdicts");
      for (const nb::handle array : nb::object(output.attr("arrays"))) {
        content.checkpoints.push_back(to_weights(array));
      }
      for (const auto [name, given] : attribute<nb::dict>(output, "files")) {
        const auto bytes = nb::cast<nb::bytes>(given);
        content.files.push_back({nb::cast<std::string>(name), {bytes.c_str(), bytes.size()}});
      }
      if (is_scored()) {
        judge(attribute<double>(output, "score"), content);
      }
    });
  }

  std::string get_trace() const override { return trace_; }

  bool is_trace_current(const std::string& trace) const override {
    return validate_trace(*own_.host, own_.description, own_.arguments, trace);
  }

private:
  static Table summary() { return {"summary", {"score", "status"}}; }
  bool is_scored() const { return own_.solved_over || own_.solved_under; }

  nb::dict inputs() const {
    nb::dict all;
    for (const NamedInput& input : own_.inputs) {
      nb::list items;
      for (const Labelled<Value>& item : input.given.items) {
        items.append(input_to_python(item));
      }
      all[input.name.c_str()] = items;
    }
    return all;
  }

  void judge(double score, Content& content) const {
    const double limit = own_.solved_over ? *own_.solved_over : *own_.solved_under;
    const bool is_solved = own_.solved_over ? score >= limit : score <= limit;
    content.tables.emplace_back(summary()).add({score, is_solved ? "solved" : "unsolved"});
    if (!is_solved) {
      content.caveat = Caveat{
          .cause = fmt::format("unsolved: its score is {:g}, and the limit {:g}", score, limit),
          .hint = "Train it further.",
          .kind = CaveatKind::unsolved};
    }
  }

  Definition own_;
  mutable std::string trace_;
};

} // namespace

StageMaker stage_maker(Host& host, nb::handle description) {
  Definition definition{.host = &host,
                        .description = description,
                        .arguments = Arguments(description),
                        .seconds = attribute<double>(description, "seconds"),
                        .solved_over = attribute<std::optional<double>>(description, "solved_over"),
                        .solved_under =
                            attribute<std::optional<double>>(description, "solved_under")};
  for (const nb::handle input : nb::object(description.attr("inputs"))) {
    definition.inputs.push_back({.name = attribute<std::string>(input, "name"),
                                 .is_required = attribute<bool>(input, "is_required")});
  }
  if (attribute<std::string>(description, "makes") == "activations") {
    return [definition] { return std::make_unique<FunctionStage<Activations>>(definition); };
  }
  return [definition] { return std::make_unique<FunctionStage<Findings>>(definition); };
}

} // namespace strata::python

#include <strata/core/file_or_name.hpp>
#include <strata/io/masks.hpp>
#include <strata/io/stored_layouts.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

namespace {

using namespace strata;

struct Arrays : Stage<Activations> {
  static constexpr auto summary = "Activations from any framework: npy, npz, safetensors or CSV.";
  static constexpr auto details =
      "A file of one array is layer 1. In a file of several, each array of numbers is a layer "
      "under its own name. "
      "Any real type serves, in either order and endianness, and the file is read in parts. An "
      "array of two dimensions is points × neurons unless `layout` says otherwise; others need "
      "one. For arrays of different ranks, give a list of layouts. A file from `strata.capture` "
      "holds the layout and the mask of each layer, and needs neither key.\n\n"
      "A network that learned nothing looks general. So give it a `score` with a limit, and its "
      "`untrained` layers. Without a score, a verdict says that training was not checked.";
  static constexpr auto example =
      "path = \"model_${seed}.npz\"\nlayout = [\"points\", \"channels\", \"height\", \"width\"]";

  std::filesystem::path path;
  std::vector<Setting> layout;
  std::vector<std::string> layers;
  std::optional<std::string> mask;
  bool shuffle = false;
  std::optional<std::filesystem::path> untrained, scores;
  Setting score;
  std::optional<double> solved_over, solved_under;
  TableKeys table_keys;

  void declare(Schema& schema) override {
    schema.add("path", path, "The file. npy and CSV may be gzipped.").required();
    schema.add(
        "layout", layout,
        "What the dimensions are, in order: points, neurons, channels, depth, height, width or "
        "tokens. It applies to the layers for which the file holds no layout.");
    schema.add("layers", layers,
               "The arrays to take, in order. By default, all but those of text.");
    file_or_name(schema.add(
        "mask", mask,
        "Points × tokens, with 1 at real tokens and 0 at padding: a file, or the "
        "name of an array in `path`. Padding is then left out of everything. If the `layout` has "
        "tokens, it is by default any array called `mask` or `attention_mask`."));
    schema.add("shuffle", shuffle, "Permute the points, as a control that shows the chance level.");
    schema
        .add("untrained", untrained,
             "A file of the same layers at the same points, from this network before training.")
        .only_scores();
    schema
        .add("score", score,
             "How well the network does its task: a number, or the name of one in the file.")
        .only_scores();
    schema
        .add("scores", scores,
             "Or a CSV of all networks' scores, with the columns `file` and `score`.")
        .only_scores();
    schema
        .add("solved_over", solved_over, "The least score of a solved network, as for an accuracy.")
        .only_scores();
    schema.add("solved_under", solved_under, "Or the greatest, as for an error.").only_scores();
    table_keys.declare(schema, {"path", "scores"});
  }

  double score_in_table() const {
    CsvReader reader(*scores, {"file", "score"}, table_keys.get_format("scores"));
    std::optional<double> found;
    while (reader.read_row()) {
      const std::string name =
          std::filesystem::path(reader.get_text(*reader.find_column("file"))).lexically_normal();
      const auto is_named = [&](const std::filesystem::path& own) {
        return own.string().ends_with("/" + name) || own == name;
      };
      const std::filesystem::path own = path.lexically_normal();
      if (!is_named(own) && !is_named(own.parent_path() / own.stem())) {
        continue;
      }
      if (found) {
        reader.throw_error(ErrorCode::duplicate_name,
                           fmt::format("This is a second score for {}.", path.filename().string()),
                           {{"value", name}});
      }
      found = reader.parse_number(*reader.find_column("score"));
    }
    if (!found) {
      throw Error(ErrorCode::missing_value,
                  fmt::format("No row of {} has the `file` {}.", scores->string(),
                              path.filename().string()),
                  {{"file", scores->string()}, {"name", path.filename().string()}});
    }
    return *found;
  }

  double score_in(const ArrayFile& file) const {
    if (const auto* name = score.as<std::string>()) {
      if (file.at(*name).size() != 1) {
        throw Error(fmt::format("The array '{}' has {} numbers, and a score is one.", *name,
                                file.at(*name).size()));
      }
      return file.at(*name).read_finite_values().front();
    }
    if (const auto* whole = score.as<std::int64_t>()) {
      return static_cast<double>(*whole);
    }
    if (score.as<double>() == nullptr || !std::isfinite(*score.as<double>())) {
      throw Error("A score is a finite number, or the name of one in the file.");
    }
    return *score.as<double>();
  }

  std::optional<double> given_score(const ArrayFile& file) const {
    const char* key = scores ? "scores" : "score";
    if (scores && !score.empty()) {
      throw ParameterError(key, "Give `score` or `scores`, not both.");
    }
    if (!scores && score.empty()) {
      if (solved_over || solved_under) {
        throw ParameterError(solved_over ? "solved_over" : "solved_under",
                             "A limit needs a `score` or `scores`.");
      }
      return std::nullopt;
    }
    if (solved_over.has_value() == solved_under.has_value()) {
      throw ParameterError(
          key, "Say what score a solved network has, by one of `solved_over` and `solved_under`.");
    }
    double found = 0;
    at_key(key, [&] { found = scores ? score_in_table() : score_in(file); });
    return found;
  }

  /// `arrays` are those of `made.layers`.
  void add_untrained(const std::vector<StoredArray>& arrays, const StoredLayouts& stored,
                     Activations& made) const {
    ArrayFile file = open_arrays(*untrained, table_keys.get_format("path"));
    extract_stored_layouts(file);
    for (const auto& [trained, trained_array] : std::views::zip(made.layers, arrays)) {
      StoredArray array =
          to_number(trained.name) ? file.get_single_array() : file.at(to_text(trained.name));
      array.name = trained_array.name;
      Layer layer = layer_of(array, stored);
      if (layer.points != trained.points || layer.shape != trained.shape) {
        throw Error(
            ErrorCode::shape_mismatch,
            fmt::format("Layer {} has {} points and {} neurons here, but {} and {} in `path`.",
                        to_text(trained.name), layer.points, layer.neurons(), trained.points,
                        trained.neurons()),
            array.get_error_fields());
      }
      layer.name = trained.name;
      made.untrained.push_back(trained.mask ? masked(layer, trained.mask) : layer);
    }
  }

  /// The layouts by their number of dimensions.
  std::map<std::size_t, std::vector<std::string>> layouts() const {
    std::map<std::size_t, std::vector<std::string>> by_rank{{1, {"points"}},
                                                            {2, {"points", "neurons"}}};
    const bool is_nested = !layout.empty() && layout[0].as<Setting::List>() != nullptr;
    for (const Setting& each : is_nested ? layout : Setting::List{{layout}}) {
      Parameter role{.name = "layout",
                     .type = Parameter::Type::text,
                     .is_list = true,
                     .choices = get_dimension_roles()};
      const auto names = detail::SettingTraits<std::vector<std::string>>::read(role.checked(each));
      by_rank[names.size()] = names;
    }
    return by_rank;
  }

  Layer layer_of(const StoredArray& array, const StoredLayouts& stored) const {
    if (const auto entry = stored.find(array.name); entry != stored.end()) {
      return array.make_layer(entry->second.roles);
    }
    const auto known = layouts();
    if (array.dimensions.empty()) {
      throw Error(fmt::format(
          "The array '{0}' is one number. If it is the network's score, give score = \"{0}\". "
          "`layers` can also leave it out.",
          array.name));
    }
    if (!known.contains(array.dimensions.size())) {
      const auto usual = array.dimensions.size() == 3
                             ? std::vector{"points", "tokens", "neurons"}
                             : std::vector{"points", "channels", "height", "width"};
      ErrorFields fields = array.get_error_fields();
      fields["suggestion"] = fmt::to_string(fmt::join(usual, ","));
      throw Error(ErrorCode::layout_required,
                  fmt::format("The array '{}' is [{}]. Say what its dimensions are. In PyTorch's "
                              "order that is --layout {}, or in a pipeline layout = [\"{}\"]. "
                              "`layers` can also leave it out.",
                              array.name, fmt::join(array.dimensions, " × "),
                              fields.at("suggestion"), fmt::join(usual, "\", \"")),
                  fields);
    }
    return array.make_layer(known.at(array.dimensions.size()));
  }

  void note_unused_layouts(const std::vector<StoredArray>& arrays, const StoredLayouts& stored,
                           Activations& made) const {
    const auto by_rank = layouts();
    const auto normalize_roles = [](std::vector<std::string> roles) {
      std::ranges::replace(roles, "channels", "neurons");
      return roles;
    };
    for (const StoredArray& array : arrays) {
      const auto entry = stored.find(array.name);
      const auto roles = by_rank.find(array.dimensions.size());
      if (entry != stored.end() && roles != by_rank.end() && array.dimensions.size() > 2 &&
          normalize_roles(entry->second.roles) != normalize_roles(roles->second)) {
        made.notes.push_back(fmt::format(
            "Layer '{}' keeps its stored layout [{}], and not [{}]. To change it, give "
            "`strata.capture` a `layout` for that layer.",
            array.name, fmt::join(entry->second.roles, ", "), fmt::join(roles->second, ", ")));
        return;
      }
    }
  }

  static std::set<std::string> collect_mask_names(const StoredLayouts& stored) {
    std::set<std::string> names;
    for (const StoredLayout& entry : stored | std::views::values) {
      if (entry.mask_name) {
        names.insert(*entry.mask_name);
      }
    }
    return names;
  }

  /// A mask that was saved with the layers must not pass for one more of them.
  std::optional<std::string> mask_name(const ArrayFile& file) const {
    const auto has_tokens = [](const auto& known) {
      return std::ranges::contains(known.second, "tokens");
    };
    if (mask || std::ranges::none_of(layouts(), has_tokens)) {
      return mask;
    }
    for (const StoredArray& array : file.arrays) {
      if ((array.name == "mask" || array.name == "attention_mask") &&
          array.dimensions.size() == 2 && !std::ranges::contains(layers, array.name)) {
        return array.name;
      }
    }
    return std::nullopt;
  }

  std::vector<StoredArray> chosen(const ArrayFile& file,
                                  const std::set<std::string>& mask_names) const {
    if (layers.empty()) {
      try {
        std::vector<StoredArray> arrays = file.get_all_arrays();
        std::erase_if(arrays, [&](const StoredArray& array) {
          return Setting{array.name} == score || mask_names.contains(array.name);
        });
        if (arrays.empty()) {
          throw Error(ErrorCode::missing_value, "The file has no array left to be a layer.");
        }
        return arrays;
      } catch (const Error& error) {
        throw ParameterError(
            "path", Error(error, fmt::format("{} Or leave it out with `layers`.", error.what())));
      }
    }
    std::vector<StoredArray> arrays;
    for (const std::string& name : layers) {
      at_key("layers", [&] { arrays.push_back(file.at(name)); });
    }
    return arrays;
  }

  static double bytes_to_read(const std::vector<StoredArray>& arrays) {
    std::vector<double> sizes(arrays.size());
    std::ranges::transform(arrays, sizes.begin(), &StoredArray::get_resident_bytes);
    std::ranges::sort(sizes, std::greater());
    sizes.resize(max_cached_inflated_arrays);
    return std::accumulate(sizes.begin(), sizes.end(), 0.0);
  }

  StoredArray mask_array(const ArrayFile& file, const std::string& name) const {
    if (std::filesystem::path(name).is_absolute() && std::filesystem::exists(name)) {
      return open_arrays(name, table_keys.get_format("path")).get_single_array();
    }
    try {
      return file.at(name);
    } catch (const Error& error) {
      throw Error(error, fmt::format("'{}' is no file, and no array that can be read. {}", name,
                                     error.what()));
    }
  }

  /// Layers without tokens, such as a classifier's head, need no mask.
  static void apply_mask(const StoredArray& array, Activations& made) {
    std::map<std::pair<std::size_t, std::size_t>, std::shared_ptr<const Mask>> by_size;
    for (Layer& layer : made.layers) {
      if (layer.positions() > 1 || layer.has_tokens) {
        auto& found = by_size[{layer.shape.height, layer.shape.width}];
        if (!found) {
          found = read_mask(array, layer);
        }
        layer = masked(layer, found);
      }
    }
    if (by_size.empty() && array.dimensions.size() < 2) {
      throw Error("A mask leaves out tokens, and no layer has any. Name them in the `layout`.");
    }
  }

  /// `arrays` are those of `made.layers`. The key `mask` replaces a file's only stored mask.
  void apply_stored_masks(const ArrayFile& file, const std::vector<StoredArray>& arrays,
                          const StoredLayouts& stored, Activations& made) const {
    if (const auto names = collect_mask_names(stored); mask && names.size() > 1) {
      throw Error(
          fmt::format("The layers have {} different masks, which one `mask` cannot replace. "
                      "Leave it out, or give `strata.capture` a `mask` for each layer.",
                      names.size()));
    }
    std::map<std::tuple<std::string, std::size_t, std::size_t>, std::shared_ptr<const Mask>> masks;
    for (auto [layer, array] : std::views::zip(made.layers, arrays)) {
      const auto entry = stored.find(array.name);
      if (entry == stored.end() || !entry->second.mask_name) {
        continue;
      }
      const std::string& name = *entry->second.mask_name;
      auto& layer_mask = masks[{name, layer.shape.height, layer.shape.width}];
      if (!layer_mask) {
        StoredArray values = mask_array(file, mask.value_or(name));
        if (values.name == name && values.dimensions.size() == 2) {
          values.dimensions.push_back(
              1); // A stored mask has the inputs first, even if it is square.
        }
        layer_mask = read_mask(values, layer);
      }
      layer = masked(layer, layer_mask);
    }
  }

  void note_padding(Activations& made) const {
    std::vector<Layer> sequences = made.layers;
    std::erase_if(sequences, [](const Layer& layer) { return !layer.has_tokens; });
    // Some models zero the padding only at their input, and others only at their output.
    if (!sequences.empty() &&
        (is_likely_padded(sequences.front()) || is_likely_padded(sequences.back()))) {
      made.notes.push_back(fmt::format(
          "Sequences in {} end in identical vectors, which are likely padding, and would count as "
          "data. Leave them out with a `mask`, or --mask.",
          path.filename().string()));
    }
  }

  void outline(Activations& made) const override {
    made.methods = {"Activations were read from {path}."};
    ArrayFile file;
    StoredLayouts stored;
    at_key("path", [&] {
      file = open_arrays(path, table_keys.get_format("path"));
      stored = extract_stored_layouts(file);
    });
    std::set<std::string> mask_names = collect_mask_names(stored);
    const bool has_stored_masks = !mask_names.empty();
    std::optional<std::string> padding;
    at_key("layout", [&] { padding = mask_name(file); });
    if (padding) {
      mask_names.insert(*padding);
    }
    const std::vector<StoredArray> arrays = chosen(file, mask_names);
    made.is_checked = given_score(file).has_value();
    if (made.is_checked) {
      made.content.tables.push_back({"summary", {"score", "status"}});
    }
    made.estimate.bytes = bytes_to_read(arrays);
    for (const StoredArray& array : arrays) {
      at_key(layout.empty() ? "path" : "layout",
             [&] { made.layers.push_back(layer_of(array, stored)); });
      Layer& layer = made.layers.back();
      if (layer.points != made.layers[0].points) {
        throw ParameterError("path", Error(ErrorCode::shape_mismatch,
                                           fmt::format("The array '{}' has {} points, and '{}' has "
                                                       "{}. Choose among them with `layers`.",
                                                       array.name, layer.points, arrays[0].name,
                                                       made.layers[0].points),
                                           array.get_error_fields()));
      }
      if (file.arrays.size() + file.unreadable.size() == 1) {
        layer.name = std::int64_t{1};
      }
    }
    note_unused_layouts(arrays, stored, made);
    if (has_stored_masks) {
      at_key(mask ? "mask" : "path", [&] { apply_stored_masks(file, arrays, stored, made); });
    } else if (padding) {
      at_key(mask ? "mask" : "path", [&] { apply_mask(mask_array(file, *padding), made); });
    } else {
      note_padding(made);
    }
    if (untrained) {
      at_key("untrained", [&] { add_untrained(arrays, stored, made); });
    }
    if (shuffle) {
      for (auto* layers : {&made.layers, &made.untrained}) {
        for (Layer& layer : *layers) {
          layer = shuffled(layer, Random(made.id()));
        }
      }
    }
  }

  void judge(Activations& made) const {
    const bool is_in_file = score.as<std::string>() != nullptr;
    const double found =
        *given_score(is_in_file ? open_arrays(path, table_keys.get_format("path")) : ArrayFile());
    const bool is_solved = solved_over ? found >= *solved_over : found <= *solved_under;
    made.table("summary").add({found, to_string(is_solved ? Status::solved : Status::unsolved)});
    if (!is_solved) {
      made.content.caveat =
          Caveat{.cause = fmt::format("unsolved: its score is {:g}, and the limit {:g}", found,
                                      solved_over ? *solved_over : *solved_under),
                 .hint = "Train it further, or take its seed out of the axis.",
                 .kind = CaveatKind::unsolved};
    }
  }

  void run(Activations& made, Task& /*task*/) const override {
    if (made.is_checked) {
      judge(made);
    }
    if (shuffle && !made.content.caveat) {
      made.content.caveat = Caveat{
          .cause = "its points are shuffled", .is_control = true, .kind = CaveatKind::shuffled};
    }
  }
};

} // namespace

STRATA_PLUGIN("data.arrays", Arrays);

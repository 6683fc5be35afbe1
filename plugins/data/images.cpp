#include <strata/io/arrays.hpp>
#include <strata/networks/examples.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace {

using namespace strata;

/// Images with their labels' values.
struct Part {
  Layer images;
  double scale;
  std::vector<std::string> layout;
  std::vector<double> labels;

  /// Examples `first` to `end`, with each label as its place among `classes`.
  Examples read(std::size_t first, std::size_t end, const std::vector<double>& classes) const {
    constexpr std::size_t most = 64;
    const std::size_t size = images.neurons();
    Examples examples{end - first, std::vector<float>((end - first) * size)};
    std::vector<double> values(most * size);
    for (std::size_t start = first; start < end; start += most) {
      const std::size_t count = std::min(most, end - start);
      images.read(start, count, values.data());
      for (std::size_t image = 0; image < count; ++image) {
        float* pixels = &examples.inputs[(start - first + image) * size];
        for (std::size_t i = 0; i < size; ++i) {
          pixels[i] = static_cast<float>(scale * values[i * count + image]);
        }
        if (!std::all_of(pixels, pixels + size, [](float pixel) { return std::isfinite(pixel); })) {
          throw Error(fmt::format("Image {} has a pixel that is not finite.", start + image + 1));
        }
        examples.targets.push_back(static_cast<float>(
            std::ranges::find(classes, labels[start + image]) - classes.begin()));
      }
    }
    return examples;
  }
};

/// The problem, with what its reader has to say about the labels.
struct ImageProblem : Problem {
  std::vector<std::string> label_notes;
};

struct Images : Stage<ImageProblem> {
  static constexpr auto summary = "Images to classify, grey or colour, from IDX or npy files.";
  static constexpr auto details =
      "Bytes are scaled to [0, 1], and other types, bool too, are left as they are. Labels are "
      "whole numbers, "
      "and the classes are their distinct values in order. Images without a label are left out. "
      "Models get an `accuracy` on the test "
      "images.";
  static constexpr auto example = R"(images = "train-images-idx3-ubyte.gz"
labels = "train-labels-idx1-ubyte.gz"
test_images = "t10k-images-idx3-ubyte.gz"
test_labels = "t10k-labels-idx1-ubyte.gz")";

  std::filesystem::path images, labels, test_images, test_labels;
  std::vector<std::string> layout;
  std::vector<std::int64_t> classes;
  UnlabelledKey unlabelled;
  TableKeys table_keys;

  void declare(Schema& schema) override {
    schema.add("images", images, "A file of one array: the training images.").required();
    schema.add("labels", labels, "A file with each training image's class, as a number.")
        .required();
    schema.add("test_images", test_images, "A file of one array: the test images.").required();
    schema.add("test_labels", test_labels, "A file with each test image's class, as a number.")
        .required();
    schema
        .add("layout", layout,
             "The images' dimensions. By default points, height and width, with 1, 3 or 4 channels "
             "before or after those.")
        .one_of(get_dimension_roles());
    schema.add("classes", classes,
               "The labels to keep, for a task on some of the classes. By default, all.");
    unlabelled.declare(schema);
    table_keys.declare(schema, {"labels", "test_labels", "images", "test_images"});
  }

  std::vector<std::string> roles(const std::vector<std::size_t>& sides) const {
    constexpr std::size_t most_channels = 4;
    if (!layout.empty()) {
      return layout;
    }
    if (sides.size() != 4) {
      return {"points", "height", "width"};
    }
    const bool has_channels_first = sides[1] <= most_channels;
    if (has_channels_first == (sides[3] <= most_channels)) {
      throw Error(ErrorCode::layout_required,
                  "It is not clear which dimension holds the channels. Give the `layout`.");
    }
    if (has_channels_first) {
      return {"points", "channels", "height", "width"};
    }
    return {"points", "height", "width", "channels"};
  }

  Part open(const std::string& prefix, const std::filesystem::path& pixels,
            const std::filesystem::path& names) const {
    Part part;
    at_key(prefix + "images", [&] {
      const StoredArray array =
          open_arrays(pixels, table_keys.get_format(prefix + "images")).get_single_array();
      part = {array.make_layer(roles(array.dimensions)),
              array.type.kind == 'u' && array.type.item_size == 1 ? 1.0 / 255 : 1,
              roles(array.dimensions)};
    });
    at_key(prefix + "labels", [&] {
      part.labels = open_arrays(names, table_keys.get_format(prefix + "labels"))
                        .get_single_array()
                        .read_finite_values();
      if (part.labels.size() != part.images.points) {
        throw Error(fmt::format("There are {} labels for {} images.", part.labels.size(),
                                part.images.points));
      }
    });
    return part;
  }

  /// Leaves out the examples whose class is not among the first `count`.
  static Examples of_classes(Examples all, std::size_t count) {
    const std::size_t size = all.inputs.size() / all.count;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < all.count; ++i) {
      if (all.targets[i] >= static_cast<float>(count)) {
        continue;
      }
      if (kept < i) {
        std::copy_n(&all.inputs[i * size], size, &all.inputs[kept * size]);
        all.targets[kept] = all.targets[i];
      }
      ++kept;
    }
    all.count = kept;
    return all;
  }

  static std::optional<std::string> note_on(const std::vector<double>& labels,
                                            const std::set<double>& wanted) {
    std::vector<std::string> names;
    for (const double label : labels) {
      if (wanted.contains(label)) {
        names.push_back(fmt::to_string(label));
      }
    }
    return describe_singleton_classes(names);
  }

  /// The values that mean "no label", judged on the training and the test labels together. A list
  /// of `classes` leaves out all other values anyway.
  std::set<double> find_markers(const Part& train, const Part& test) const {
    if (!classes.empty()) {
      return {};
    }
    std::vector<double> values = train.labels;
    values.append_range(test.labels);
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const double value : values) {
      names.push_back(fmt::to_string(value));
    }
    std::vector<bool> is_unlabelled;
    at_key("labels", [&] { is_unlabelled = unlabelled.find_rows(names); });
    std::set<double> markers;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_unlabelled[i]) {
        markers.insert(values[i]);
      }
    }
    return markers;
  }

  void outline(ImageProblem& problem) const override {
    constexpr std::size_t most_classes = 10000;
    const Part train = open("", images, labels);
    const Part test = open("test_", test_images, test_labels);
    if (train.images.shape != test.images.shape) {
      throw ParameterError("test_images",
                           "The test images have another size than the training images.");
    }
    if (train.scale != test.scale) {
      throw ParameterError("test_images",
                           Error(ErrorCode::type_mismatch,
                                 "Only one of the two files of images holds bytes, which "
                                 "are divided by 255. Save both with the same type."));
    }
    const std::set<double> markers = find_markers(train, test);
    const auto is_marker = [&](double label) { return markers.contains(label); };
    std::set<double> present(train.labels.begin(), train.labels.end());
    std::erase_if(present, is_marker);
    if (present.empty()) {
      throw ParameterError("labels", "No training image has a label.");
    }
    const std::set<double> wanted =
        classes.empty() ? present : std::set<double>(classes.begin(), classes.end());
    std::set<double> tested(test.labels.begin(), test.labels.end());
    std::erase_if(tested, is_marker);
    if (wanted.size() < 2 || wanted.size() > most_classes ||
        !std::ranges::includes(present, wanted) ||
        std::ranges::find_first_of(tested, wanted) == tested.end() ||
        !std::ranges::includes(present, tested)) {
      throw ParameterError(
          classes.empty() ? "labels" : "classes",
          fmt::format(
              "A task needs 2 to 10,000 classes, each with training images, and some test "
              "images. The training labels have {} values, from {} to {}, and the test labels {}.",
              present.size(), *present.begin(), *present.rbegin(), tested.size()));
    }
    if (!markers.empty()) {
      problem.label_notes.push_back(fmt::format("Images without a label are left out: {} of {}.",
                                                std::ranges::count_if(train.labels, is_marker) +
                                                    std::ranges::count_if(test.labels, is_marker),
                                                train.labels.size() + test.labels.size()));
    }
    if (const auto note = note_on(train.labels, wanted)) {
      problem.label_notes.push_back(*note);
    }
    problem.input = train.images.shape;
    problem.preprocessing = {.offsets = {0}, .factors = {train.scale}, .layout = train.layout};
    for (const double value : wanted) {
      problem.outputs.push_back(fmt::format("class_{}", value));
    }
    const auto loader = [order = std::vector(wanted.begin(), wanted.end())](const Part& part) {
      return [part, order] {
        return of_classes(part.read(0, part.labels.size(), order), order.size());
      };
    };
    pose({true, loader(train), loader(test)}, problem);
  }

  void run(ImageProblem& problem, Task& /*task*/) const override {
    problem.content.verdicts = problem.label_notes;
  }
};

} // namespace

STRATA_PLUGIN("data.images", Images);

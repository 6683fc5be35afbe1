// Decides which labels of a column mean "no label".
#include "sdk/io/fields.hpp"
#include "sdk/io/numbers.hpp"
#include "sdk/io/unicode.hpp"

#include <strata/core/error.hpp>
#include <strata/core/schema.hpp>
#include <strata/io/csv.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace strata {
namespace {

using LabelSet = std::set<std::string>;

constexpr const char* unlabelled_key = "unlabelled";

/// Returns whether `label` means "no label" in any column: it is a missing value, a spreadsheet's
/// error value, or one of `definite_markers` in any case.
bool is_definite_marker(const std::string& label) {
  constexpr std::array<std::string_view, 7> definite_markers{
      "nan", "n/a", "null", "\\n", "unlabeled", "unlabelled", "no label"};
  return is_missing(label) || csv::is_spreadsheet_error(label) ||
         std::ranges::contains(definite_markers, fold_case(label));
}

std::optional<double> parse_class_number(const std::string& label) {
  const auto number = csv::parse_double(label);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// Returns whether `value` is one of `sentinels`, the conventional codes for a missing value, and
/// no other number in `classes` is within a factor of 2 of it. So -1 beside -2, and 99 beside 98,
/// are not isolated.
bool is_isolated_sentinel(double value, const LabelSet& classes) {
  constexpr std::array<double, 10> sentinels{-1, -9, -99, -100, -999, -9999, 99, 255, 999, 9999};
  return std::ranges::contains(sentinels, value) &&
         std::ranges::none_of(classes, [&](const std::string& label) {
           const double ratio = parse_class_number(label).value_or(0) / value;
           return ratio != 1 && ratio >= 0.5 && ratio <= 2;
         });
}

/// Returns whether `label`, which is one of `classes`, could also mean "no label".
bool is_possible_marker(const std::string& label, const LabelSet& classes) {
  const auto number = parse_class_number(label);
  return number ? is_isolated_sentinel(*number, classes) : csv::is_placeholder(label);
}

/// Returns whether `other_classes` show that `candidate` is not a class: it is text among numbers,
/// a negative number among names, or a question mark among words.
bool differs_from_classes(const std::string& candidate, const LabelSet& other_classes) {
  const auto is_numeric = [](const std::string& label) {
    return parse_class_number(label).has_value();
  };
  if (is_numeric(candidate)) {
    return candidate.starts_with('-') && std::ranges::none_of(other_classes, is_numeric);
  }
  const auto is_alphanumeric = [](const std::string& label) {
    return std::ranges::any_of(label, csv::is_letter) || std::ranges::any_of(label, csv::is_digit);
  };
  return std::ranges::all_of(other_classes, is_numeric) ||
         (candidate == "?" && std::ranges::all_of(other_classes, is_alphanumeric));
}

/// Returns those of `labels` that mean "no label". Throws Error if one is ambiguous.
LabelSet find_markers(const std::vector<std::string>& labels) {
  LabelSet markers;
  LabelSet classes;
  for (const std::string& label : LabelSet(labels.begin(), labels.end())) {
    (is_definite_marker(label) ? markers : classes).insert(label);
  }
  LabelSet candidates;
  LabelSet other_classes;
  for (const std::string& label : classes) {
    (is_possible_marker(label, classes) ? candidates : other_classes).insert(label);
  }
  std::size_t class_count = classes.size();
  for (const std::string& candidate : candidates) {
    if (!other_classes.empty() && differs_from_classes(candidate, other_classes)) {
      markers.insert(candidate);
      --class_count;
    }
  }
  // Two labels, such as -1 and 1 or + and -, can only be two classes.
  for (const std::string& candidate : candidates) {
    if (class_count > 2 && !markers.contains(candidate)) {
      throw Error(ErrorCode::ambiguous_format,
                  fmt::format("The label '{}' could be a class, or mark a row that has no label. "
                              "Leave those cells empty, or give the class another name.",
                              candidate),
                  {{"value", candidate}});
    }
  }
  return markers;
}

/// Returns the empty label and the labels in `setting`, which is the value of the key `unlabelled`.
LabelSet read_markers(const Setting& setting) {
  const auto* list = setting.as<Setting::List>();
  LabelSet markers{""};
  for (const Setting& item : list != nullptr ? *list : Setting::List{setting}) {
    if (item.as<std::string>() == nullptr && item.as<std::int64_t>() == nullptr) {
      throw ParameterError(
          unlabelled_key,
          Error(ErrorCode::type_mismatch,
                fmt::format("`unlabelled` must be a list of labels, each a string or an "
                            "integer, or [] if every label is a class, not {}.",
                            to_toml(setting)),
                {{"value", to_toml(setting)}}));
    }
    std::string marker = normalize_name(text_of(item));
    normalize_to_nfc(marker);
    markers.insert(marker);
  }
  return markers;
}

} // namespace

std::vector<bool> find_unlabelled_rows(const std::vector<std::string>& labels) {
  const LabelSet markers = find_markers(labels);
  std::vector<bool> is_unlabelled(labels.size());
  for (std::size_t row = 0; row < labels.size(); ++row) {
    is_unlabelled[row] = markers.contains(labels[row]);
  }
  return is_unlabelled;
}

void UnlabelledKey::declare(Schema& schema) {
  schema.add(unlabelled_key, markers_,
             "The labels that mean \"no label\", as in [-1] or [\"None\"], or [] if every label is "
             "a class. By default, markers such as NA and ?. One that could be a class is "
             "refused.");
}

std::vector<bool> UnlabelledKey::find_rows(const std::vector<std::string>& labels) const {
  if (!is_set()) {
    try {
      return find_unlabelled_rows(labels);
    } catch (const Error& error) {
      if (error.code != ErrorCode::ambiguous_format) {
        throw;
      }
      throw Error(error,
                  fmt::format("The label '{0}' could be a class, or mark a row that has no label. "
                              "Give `unlabelled = [\"{0}\"]` if it marks such rows, or "
                              "`unlabelled = []` if every label is a class.",
                              error.fields.at("value")));
    }
  }
  const LabelSet markers = read_markers(markers_);
  std::vector<bool> is_unlabelled(labels.size());
  for (std::size_t row = 0; row < labels.size(); ++row) {
    is_unlabelled[row] = markers.contains(normalize_name(labels[row]));
  }
  return is_unlabelled;
}

} // namespace strata

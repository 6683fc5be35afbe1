#pragma once

#include <strata/core/task.hpp>

namespace strata {

/// What may be said of a stage's tasks, as sentences.
struct Conclusions {
  std::vector<std::string> verdicts; ///< Of the tasks that are in no doubt.
  std::vector<std::string> faults;   ///< Why there are none for the others, and what to do.
  std::vector<std::string> controls; ///< Which of them are controls on purpose.
};

Conclusions conclude(const std::vector<Labelled<Value>>& items,
                     const std::function<std::vector<TaskCaveat>(const Value&)>& caveats_of);

/// A table as people read it: short numbers, and `_low` and `_high` beside their value.
struct TextTable {
  std::vector<std::vector<std::string>> lines; ///< The header comes first.
  std::string note;                            ///< Says so if rows are left out.
};

TextTable for_reading(const Table& table, std::size_t most_rows);

/// A figure that repeats along axes, or along a task's layers.
struct Gallery {
  struct View {
    std::vector<std::string> choices; ///< One for each selector.
    std::shared_ptr<const Figure> figure;
  };

  std::string name;                   ///< Unique in the report, and safe as a file's name.
  std::vector<std::string> selectors; ///< What tells the views apart: "x", "seed", "layer".
  std::vector<View> views;
};

/// One shown stage, with all of its tasks.
struct Section {
  std::string stage;
  Conclusions conclusions;
  std::vector<Table> tables;
  std::vector<Figure> figures; ///< Their names are unique in the report, and safe as files' names.
  std::string note;            ///< Says so if figures are left out.
  std::string title;           ///< The stage's `title`, or its name in words.
  std::string introduction;    ///< The stage's `note`.
  /// The verdicts for a reader, each once. The first section's leave out the answer.
  std::vector<std::string> findings;
  std::vector<Gallery> galleries; ///< The same figures, for a reporter that lets readers choose.
};

/// Whether the networks behind a report solved their problems.
struct Verification {
  bool is_sound = false;            ///< Some were checked, and none is in doubt.
  std::string summary;              ///< Empty if the report rests on no network.
  std::vector<std::string> details; ///< A sentence for each stage of models, if there are several.
};

/// All that a report says, in the order of its importance.
struct Document {
  std::string title, introduction;
  /// At most three sentences, from the first section. Its first figure shows them.
  std::vector<std::string> answer;

  Verification verification;
  std::vector<Section> sections;
  std::string methods; ///< A paragraph for a paper.
  std::vector<std::string> citations;
  Table parameters; ///< Each stage's plugin and resolved parameters.
};

} // namespace strata

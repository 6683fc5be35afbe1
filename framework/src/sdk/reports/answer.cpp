#include "sdk/reports/summing_up.hpp"

#include <strata/core/words.hpp>
#include <strata/findings/plotting.hpp>
#include <strata/reports/wording.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

namespace strata {
namespace {

constexpr std::size_t most_sentences = 3;

/// A verdict starts with its main point. So each gives its first sentence before any its second.
void answer_for_one(const std::vector<std::string>& verdicts, const std::string& where,
                    Answer& answer) {
  std::size_t spare = most_sentences - std::min(most_sentences, verdicts.size());
  for (const std::string& verdict : verdicts) {
    const std::vector<std::string> sentences = sentences_of(verdict);
    std::size_t taken = 0;
    if (answer.sentences.size() < most_sentences && !sentences.empty()) {
      taken = std::min(sentences.size(), 1 + spare);
      spare -= taken - 1;
    }
    answer.sentences.append_range(std::span(sentences).first(taken));
    if (taken < sentences.size()) {
      answer.further.push_back(fmt::to_string(fmt::join(std::span(sentences).subspan(taken), " ")));
    }
  }
  if (!where.empty() && !answer.sentences.empty()) {
    answer.sentences.front().insert(0, where + ": ");
  }
}

/// A sentence, cut at its measured numbers: those with a decimal point. Whole ones name layers.
struct Pattern {
  explicit Pattern(const std::string& sentence) {
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    for (std::size_t at = 0; at < sentence.size();) {
      double number = 0;
      const char* start = sentence.data() + at;
      const bool starts_word = at == 0 || sentence[at - 1] == ' ' || sentence[at - 1] == '(';
      const bool is_number = starts_word && (is_digit(*start) || *start == '-');
      std::string_view text(
          start, is_number ? std::from_chars(start, sentence.data() + sentence.size(), number).ptr
                           : start);
      if (text.ends_with('.')) {
        text.remove_suffix(1);
      }
      if (text.contains('.')) {
        numbers.emplace_back(number, text);
        words.emplace_back();
        at += text.size();
      } else {
        words.back() += sentence[at++];
      }
    }
  }

  std::vector<std::string> words{""}; ///< Before, between and after the numbers.
  std::vector<std::pair<double, std::string>> numbers;
};

/// One sentence for all that have the same words, with the span of each number: "0.96–0.97".
std::string spanning(const std::vector<Pattern>& alike) {
  std::string text = alike.front().words.front();
  for (std::size_t i = 0; i < alike.front().numbers.size(); ++i) {
    const auto [low, high] = std::ranges::minmax(
        alike | std::views::transform([i](const Pattern& each) { return each.numbers[i]; }));
    text += low.first == high.first
                ? low.second
                : fmt::format("{}{}{}", low.second, low.first < 0 ? " to " : "–", high.second);
    text += alike.front().words[i + 1];
  }
  return text;
}

/// Tasks whose main point is the same.
struct Agreeing {
  std::string point;
  std::vector<std::string> cases;

  std::string sentence(std::size_t all) const {
    if (cases.size() == all) {
      return fmt::format("In all {} cases: {}", all, point);
    }
    if (cases.size() > most_sentences) {
      return fmt::format("In {} of {} cases: {}", cases.size(), all, point);
    }
    return fmt::format("{}: {}", fmt::join(cases, "; "), point);
  }
};

/// With `spans`, points that differ only in their measured numbers count as the same.
std::vector<Agreeing> grouped(const std::vector<Labelled<Value>>& speaking,
                              const std::vector<std::string>& names, bool spans) {
  std::map<std::vector<std::string>, std::size_t> places;
  std::vector<Agreeing> groups;
  std::vector<std::vector<Pattern>> patterns;
  for (std::size_t i = 0; i < speaking.size(); ++i) {
    const std::string point = sentences_of(speaking[i].value->content.verdicts.front()).front();
    const Pattern pattern(point);
    const std::size_t place =
        places.try_emplace(spans ? pattern.words : std::vector{point}, groups.size()).first->second;
    groups.resize(places.size());
    patterns.resize(places.size());
    groups[place].cases.push_back(names[i]);
    patterns[place].push_back(pattern);
  }
  for (auto&& [group, alike] : std::views::zip(groups, patterns)) {
    group.point = spanning(alike);
  }
  return groups;
}

void answer_for_many(const std::vector<Labelled<Value>>& speaking, std::size_t tasks,
                     Answer& answer) {
  const std::vector<std::string> names = brief_names(speaking);
  std::vector<Agreeing> groups = grouped(speaking, names, false);
  const bool is_whole = groups.size() <= most_sentences;
  if (!is_whole) {
    groups = grouped(speaking, names, true);
    std::ranges::stable_sort(groups, std::greater(),
                             [](const Agreeing& each) { return each.cases.size(); });
  }
  if (groups.size() > most_sentences) {
    answer.sentences.push_back(fmt::format(
        "The findings differ among the {}, and are all listed below.", counted(tasks, "case")));
    groups.resize(1);
  }
  for (const Agreeing& group : groups) {
    answer.sentences.push_back(group.sentence(tasks));
  }
  const bool are_named = is_whole && std::ranges::all_of(groups, [&](const Agreeing& each) {
                           return each.cases.size() <= most_sentences || each.cases.size() == tasks;
                         });
  for (std::size_t i = 0; i < speaking.size(); ++i) {
    std::vector<std::string> sentences;
    for (const std::string& verdict : speaking[i].value->content.verdicts) {
      sentences.append_range(sentences_of(verdict));
    }
    const auto rest = std::span(sentences).subspan(are_named ? 1 : 0);
    if (!rest.empty()) {
      answer.further.push_back(fmt::format("{}: {}", names[i], fmt::join(rest, " ")));
    }
  }
}

} // namespace

Answer answer_of(const std::vector<Labelled<Value>>& sound, std::size_t tasks) {
  Answer answer;
  std::vector<Labelled<Value>> speaking = sound;
  std::erase_if(speaking, [](const Labelled<Value>& each) {
    const std::vector<std::string>& verdicts = each.value->content.verdicts;
    return verdicts.empty() || verdicts.front().empty();
  });
  if (speaking.size() == 1) {
    answer_for_one(speaking.front().value->content.verdicts,
                   tasks > 1 ? to_text(speaking.front().labels) : "", answer);
  } else if (!speaking.empty()) {
    answer_for_many(speaking, tasks, answer);
  }
  return answer;
}

std::vector<std::string> findings_of(const std::vector<Labelled<Value>>& sound, std::size_t tasks,
                                     const Conclusions& conclusions) {
  const auto is_like_first = [&](const Labelled<Value>& each) {
    return each.value->content.verdicts == sound.front().value->content.verdicts;
  };
  if (tasks < 2 || sound.size() < tasks || !std::ranges::all_of(sound, is_like_first)) {
    return conclusions.verdicts;
  }
  std::vector<std::string> findings = sound.front().value->content.verdicts;
  for (std::string& finding : findings) {
    finding.insert(0, fmt::format("In all {} cases: ", tasks));
  }
  return findings;
}

} // namespace strata

#include "cli/pipeline_options.hpp"
#include "cli/summary.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/tokenizer.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace strata::cli {
namespace {

/// A key of a stage: its name, what it takes, and what it means.
using Entry = std::array<std::string, 3>;

std::vector<Entry> entries_of(const Plugin& plugin) {
  constexpr std::array arities{"", ", gathered", ", gathered, in a list"};
  std::vector<Entry> entries;
  entries.reserve(plugin.schema.inputs.size() + plugin.schema.parameters.size());
  for (const InputSlot& slot : plugin.schema.inputs) {
    entries.push_back({slot.name,
                       fmt::format("input: {}{}{}", slot.kind ? name_of(*slot.kind) : "any stage",
                                   arities.at(static_cast<std::size_t>(slot.arity)),
                                   slot.is_required ? "" : "; optional"),
                       slot.doc});
  }
  for (const Parameter& parameter : plugin.schema.parameters) {
    const std::string usual = to_toml(parameter.default_value);
    const std::string otherwise = usual.empty() || usual == "[]" ? "optional" : "default " + usual;
    entries.push_back(
        {parameter.name,
         parameter.allowed() + "; " + (parameter.is_required ? "required" : otherwise),
         parameter.doc});
  }
  return entries;
}

std::string paragraphs(const Plugin& plugin) {
  std::string text = wrapped(plugin.entry->summary);
  const std::string details = plugin.entry->details;
  for (const std::string& paragraph : boost::tokenizer(details, boost::char_separator("\n"))) {
    text += '\n' + wrapped(paragraph);
  }
  return text;
}

std::string example(const Plugin& plugin) {
  const std::string name = plugin.name();
  const std::string lines = plugin.entry->example;
  return fmt::format("[stage.{}]\nuse = \"{}\"\n{}{}", name.substr(name.find('.') + 1), name, lines,
                     lines.empty() ? "" : "\n");
}

std::string as_text(const Plugin& plugin) {
  std::string text = fmt::format("{} (makes: {})\n\n{}\n", plugin.name(),
                                 name_of(plugin.entry->output), paragraphs(plugin));
  for (const auto& [name, takes, doc] : entries_of(plugin)) {
    text += wrapped(fmt::format("{} ({})", name, takes), "  ") + wrapped(doc, "      ");
  }
  return text + "\nExample:\n\n" + example(plugin);
}

std::string as_markdown(const Plugin& plugin) {
  const auto plain = [](const std::string& text) {
    return boost::replace_all_copy(boost::replace_all_copy(text, "*", "\\*"), "|", "\\|");
  };
  std::string text = fmt::format("## {}\n\n{}\n| Key | Takes | Meaning |\n|---|---|---|\n",
                                 plugin.name(), plain(paragraphs(plugin)));
  for (const auto& [name, takes, doc] : entries_of(plugin)) {
    text += fmt::format("| `{}` | {} | {} |\n", name, takes, plain(doc));
  }
  return text + "\n```toml\n" + example(plugin) + "```\n";
}

int describe(const Arguments& arguments) {
  const Registry registry = Registry::standard();
  registry.ensure_built(arguments.words);
  std::vector<std::string> pages;
  if (arguments.words.empty() && arguments.has("markdown")) {
    pages.emplace_back("# Plugin reference\n\n`strata describe --markdown` writes this page from "
                       "the plugins' schemas.\n");
  }
  for (const std::string& name :
       arguments.words.empty() ? keys_of(registry.all()) : arguments.words) {
    pages.push_back((arguments.has("markdown") ? as_markdown : as_text)(registry.get(name)));
  }
  fmt::print("{}", fmt::join(pages, "\n"));
  return done;
}

} // namespace

Command describe_command() {
  return {"describe", "[PLUGIN]...", "Show a plugin's manual, with an example.",
          0,          any_number,    {{"markdown", "", "Print Markdown."}},
          describe};
}

} // namespace strata::cli

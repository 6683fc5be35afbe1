#include "cli/command.hpp"
#include "pipeline/size.hpp"

#include <strata/core/error.hpp>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <fmt/format.h>

#include <charconv>
#include <sstream>

namespace strata::cli {
namespace {

namespace po = boost::program_options;

po::options_description described(const std::vector<Option>& options) {
  po::options_description description("Options", 100);
  for (const Option& option : options) {
    if (option.value.empty()) {
      description.add_options()(option.name.c_str(), option.help.c_str());
    } else {
      description.add_options()(option.name.c_str(),
                                po::value<std::string>()->value_name(option.value),
                                option.help.c_str());
    }
  }
  description.add_options()("help,h", "Show this help.");
  return description;
}

} // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      run_command(),   check_command(),    plan_command(),       show_command(),   graph_command(),
      list_command(),  describe_command(), compare_command(),    new_command(),    test_command(),
      cache_command(), schema_command(),   completion_command(), manual_command(), work_command()};
  return all;
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  return has(name) ? options.at(name) : std::vector<std::string>();
}

std::string Arguments::text(const std::string& name) const {
  return has(name) ? options.at(name).back() : "";
}

std::size_t Arguments::count(const std::string& name, std::size_t otherwise) const {
  constexpr std::size_t most = 4096;
  const std::string given = text(name);
  const auto [end, fault] = std::from_chars(given.data(), given.data() + given.size(), otherwise);
  if (has(name) && (fault != std::errc() || *end != '\0' || otherwise == 0 || otherwise > most)) {
    throw Error(ErrorCode::out_of_range,
                fmt::format("--{} takes a whole number from 1 to {}, not '{}'.", name, most, given),
                {{"name", "--" + name}, {"value", given}, {"limit", std::to_string(most)}});
  }
  return otherwise;
}

double Arguments::size(const std::string& name, double otherwise) const {
  return has(name) ? parse_size(text(name), "--" + name) : otherwise;
}

Arguments Command::parse(const std::vector<std::string>& words) const {
  const po::options_description description = described(options);
  Arguments arguments;
  try {
    const int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
    for (const po::option& each :
         po::command_line_parser(words).options(description).style(style).run().options) {
      auto& values = each.string_key.empty() ? arguments.words : arguments.options[each.string_key];
      values.insert(values.end(), each.value.begin(), each.value.end());
    }
  } catch (const po::unknown_option& error) {
    std::vector<std::string> names;
    for (const auto& option : description.options()) {
      names.push_back("--" + option->long_name());
    }
    throw make_unknown_name_error(
        fmt::format("`strata {}` has no option '{}'.", name, error.get_option_name()),
        error.get_option_name(), names);
  } catch (const po::error& error) {
    throw Error(ErrorCode::syntax_error, error.what());
  }
  const std::size_t given = arguments.words.size();
  if (!arguments.has("help") && (given < least_words || given > most_words)) {
    throw Error(ErrorCode::syntax_error, fmt::format("The usage is: strata {} {}", name, usage),
                {{"expected", usage}});
  }
  return arguments;
}

std::string Command::help() const {
  std::ostringstream text;
  text << "Usage: strata " << name << ' ' << usage << "\n\n"
       << summary << "\n\n"
       << described(options);
  return text.str();
}

} // namespace strata::cli

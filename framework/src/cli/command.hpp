#pragma once

#include <map>
#include <string>
#include <vector>

namespace strata::cli {

enum ExitStatus { done = 0, task_failed = 1, bad_usage = 2, interrupted = 130 };

struct Option {
  std::string name;  ///< "jobs,j" has a short form too.
  std::string value; ///< Its name in the help. Empty for a switch.
  std::string help;
};

struct Arguments {
  std::vector<std::string> words; ///< Those that are not options.
  std::map<std::string, std::vector<std::string>> options;

  bool has(const std::string& name) const { return options.contains(name); }
  std::vector<std::string> all(const std::string& name) const;
  /// Empty if the option is not given.
  std::string text(const std::string& name) const;
  /// Both throw Error. A size may end in K, M, G or T.
  std::size_t count(const std::string& name, std::size_t otherwise) const;
  double size(const std::string& name, double otherwise) const;
};

/// The one description of a command, from which come its parsing, help, completion and manual.
struct Command {
  std::string name, usage, summary;
  std::size_t least_words = 0, most_words = 0;
  std::vector<Option> options;
  int (*run)(const Arguments&);

  /// Throws Error.
  Arguments parse(const std::vector<std::string>& words) const;
  std::string help() const;
};

inline constexpr std::size_t any_number = ~std::size_t{0};

const std::vector<Command>& commands();

Command run_command();
Command check_command();
Command plan_command();
Command show_command();
Command graph_command();
Command list_command();
Command describe_command();
Command compare_command();
Command new_command();
Command test_command();
Command cache_command();
Command schema_command();
Command completion_command();
Command manual_command();
Command work_command();

} // namespace strata::cli

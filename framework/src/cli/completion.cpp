#include "cli/command.hpp"

#include <fmt/format.h>

namespace strata::cli {
namespace {

int completion(const Arguments& /*arguments*/) {
  std::string names;
  std::string cases;
  for (const Command& command : commands()) {
    names += command.name + ' ';
    cases += fmt::format("  {}) options='--help", command.name);
    for (const Option& option : command.options) {
      cases += " --" + option.name.substr(0, option.name.find(','));
    }
    cases += "' ;;\n";
  }
  fmt::print(R"sh(_strata() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} options='' words=''
  case ${{COMP_WORDS[1]}} in
{}  esac
  if ((COMP_CWORD == 1)); then
    words='{}'
  elif [[ $word == -* ]]; then
    words=$options
  elif [[ ${{COMP_WORDS[1]}} == @(describe|test) ]]; then
    words=$("${{COMP_WORDS[0]}}" list --names 2>/dev/null)
  elif [[ ${{COMP_WORDS[1]}} == new ]] && ((COMP_CWORD == 2)); then
    words='pde metric network reporter pipeline'
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _strata strata
)sh",
             cases, names);
  return done;
}

} // namespace

Command completion_command() {
  return {"completion", "", "Print completion for bash.", 0, 0, {}, completion};
}

} // namespace strata::cli

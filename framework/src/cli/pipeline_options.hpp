#pragma once

#include "cli/command.hpp"
#include "engine/study.hpp"

namespace strata::cli {

inline const Option set_option{
    "set", "KEY=VALUE",
    "Change or add a key of the file, as in axes.seed=[1,2]. It may be repeated."};
inline const Option out_option{"out", "DIR",
                               "The results folder. By default, results/ and the file's name."};
inline const Option cache_option{"cache", "DIR",
                                 "The cache. By default, STRATA_CACHE or ~/.cache/strata."};
inline const Option json_option{"json", "", "Print JSON, for programs."};

/// The pipeline that a command's first word names, planned for the stages in its other words.
struct OpenPipeline : Study {
  explicit OpenPipeline(const Arguments& arguments);

  std::filesystem::path out;
};

/// On standard error.
void print_notes(const std::vector<std::string>& notes);

} // namespace strata::cli

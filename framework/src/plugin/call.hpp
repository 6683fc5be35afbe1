#pragma once

#include "plugin/registry.hpp"

namespace strata {

/// The references given to each input, by its name.
using Inputs = std::map<std::string, std::vector<Gathered<Value>>>;

/// Puts parameters into their canonical form. Throws Error at one that is unknown or not allowed.
void check_parameters(const Plugin& plugin, Setting::Map& parameters);

/// A plugin's stage with its members filled. The parameters must have been checked.
std::unique_ptr<AnyStage> configure(const Plugin& plugin, const Setting::Map& parameters,
                                    const Inputs& inputs);

/// Runs a stage, and throws Error if it leaves a number that is not finite.
void fill_checked(const AnyStage& stage, Value& value, Task& task);
/// The same for the second part of a stage that scores apart. For any other it does nothing.
void score_checked(const AnyStage& stage, Value& value, Task& task);

/// Returns the exception that is being handled as an Error, whatever its type.
Error capture_current_error();

/// One input of one value.
inline std::vector<Gathered<Value>> single(Input<Value> value) {
  return {{"", {{{}, std::move(value)}}}};
}

/// A task outside any pipeline.
class LoneTask : public Task {
public:
  void progress(double /*share*/) override {}
  std::map<std::uint64_t, double> costs(const Value& /*input*/) const override { return {}; }
  std::vector<TaskCaveat> caveats(const Value& /*input*/) const override { return {}; }
  std::string title() const override { return "strata"; }
};

/// Checks the parameters, and outlines and runs a plugin, with no pipeline and no cache.
std::shared_ptr<Value> call(const Plugin& plugin, Setting::Map parameters = {},
                            const Inputs& inputs = {}, Task* task = nullptr);

} // namespace strata

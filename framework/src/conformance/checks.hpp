#pragma once

#include "plugin/call.hpp"

namespace strata {

/// One thing that a kind of plugin promises. `test` throws Error if the promise is broken.
struct Check {
  std::string claim;
  std::function<void()> test;
};

/// What a check throws if it cannot be made, with the reason.
struct Skipped {
  std::string reason;
};

/// A plugin with the parameters to test it at.
struct Subject {
  const Plugin& plugin;
  Setting::Map parameters;

  /// Without inputs. It lives as long as the checks that hold it.
  std::shared_ptr<const AnyStage> stage() const { return configure(plugin, parameters, {}); }
};

/// The parameters come from the plugin's example, and then from `overrides` (KEY=VALUE).
Subject subject_of(const Plugin& plugin, const std::vector<std::string>& overrides);

/// Those of every plugin, and then those of its kind.
std::vector<Check> checks_of(const Subject& subject);

std::vector<Check> problem_checks(const Subject& subject);
std::vector<Check> network_checks(const Subject& subject);
std::vector<Check> measure_checks(const Subject& subject);
std::vector<Check> trainer_checks(const Subject& subject);
std::vector<Check> reporter_checks(const Subject& subject);
std::vector<Check> script_checks(const Subject& subject);

/// Throws Error unless `found` is at most `limit`.
void require_at_most(double found, double limit, const std::string& what);

} // namespace strata

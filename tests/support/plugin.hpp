#pragma once

#include "plugin/call.hpp"

#include <algorithm>

namespace strata::test {

inline const strata::Plugin& built_in(const std::string& name) {
  static const Registry registry = Registry::standard();
  return registry.get(name);
}

/// A runner's side of a task, with whatever answers a test puts in.
struct FakeTask : Task {
  std::map<const Value*, std::map<std::uint64_t, double>> known_costs;
  std::map<const Value*, std::vector<TaskCaveat>> known_caveats;
  std::string pipeline_title = "A study";

  void progress(double /*share*/) override {}
  std::map<std::uint64_t, double> costs(const Value& input) const override {
    return known_costs.contains(&input) ? known_costs.at(&input)
                                        : std::map<std::uint64_t, double>{};
  }
  std::vector<TaskCaveat> caveats(const Value& input) const override {
    return known_caveats.contains(&input) ? known_caveats.at(&input) : std::vector<TaskCaveat>{};
  }
  std::string title() const override { return pipeline_title; }
};

/// One task of a built plugin, without a pipeline:
///   Call("analysis.generality").set("task", "x").input("of", pairs).run<Findings>()
class Call {
public:
  explicit Call(const std::string& name) {
    stage_ = built_in(name).entry->create();
    stage_->declare(schema_);
  }

  /// `value` is a Setting, or anything that a plugin's member can be.
  template <class T> Call& set(const std::string& name, const T& value) {
    const Parameter& parameter = named(schema_.parameters, name);
    parameter.store(parameter.checked(detail::SettingTraits<T>::write(value)));
    return *this;
  }
  Call& set(const std::string& name, const char* text) { return set(name, std::string(text)); }

  Call& input(const std::string& name, Input<Value> value) {
    return gather(name, {{{}, std::move(value)}});
  }
  Call& gather(const std::string& name, std::vector<Labelled<Value>> items) {
    return inputs(name, {{"", std::move(items)}});
  }
  Call& inputs(const std::string& name, const std::vector<Gathered<Value>>& references) {
    named(schema_.inputs, name).store(references);
    return *this;
  }

  template <class Made = Value> std::shared_ptr<Made> outline(std::uint64_t id = 1) const {
    return std::static_pointer_cast<Made>(stage_->make_outline(id));
  }
  template <class Made = Value> std::shared_ptr<Made> run(std::uint64_t id = 1) {
    auto made = outline<Made>(id);
    stage_->fill(*made, task);
    score_checked(*stage_, *made, task);
    return made;
  }

  FakeTask task;

private:
  template <class T> static const T& named(const std::deque<T>& all, const std::string& name) {
    const auto found = std::ranges::find(all, name, &T::name);
    if (found == all.end()) {
      throw std::logic_error("The plugin declares no '" + name + "'.");
    }
    return *found;
  }

  std::unique_ptr<AnyStage> stage_;
  Schema schema_;
};

/// The label of a plain axis.
inline Label label(const std::string& axis, Cell value) {
  return {axis, axis, std::move(value)};
}

/// For BOOST_CHECK_EXCEPTION: the error is at `key`, and its message contains `message_part`.
inline auto is_error_at(std::string key, std::string message_part) {
  return
      [key = std::move(key), message_part = std::move(message_part)](const ParameterError& error) {
        return error.key == key && std::string_view(error.what()).contains(message_part);
      };
}

} // namespace strata::test

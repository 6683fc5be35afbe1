#include "pipeline/expansion.hpp"
#include "pipeline/interpolation.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace strata {
namespace {

/// Both assignments as one, if they agree wherever both have a value.
std::optional<Assignment> merged(Assignment a, const Assignment& b) {
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != absent && b[axis] != absent && a[axis] != b[axis]) {
      return std::nullopt;
    }
    a[axis] = std::max(a[axis], b[axis]);
  }
  return a;
}

Assignment restricted(const Assignment& at, const std::vector<std::size_t>& axes) {
  Assignment part(axes.size());
  std::ranges::transform(axes, part.begin(), [&](std::size_t axis) { return at[axis]; });
  return part;
}

bool has(const std::vector<std::size_t>& axes, std::size_t axis) {
  return std::ranges::contains(axes, axis);
}

std::vector<Offer> offers_of(const Reference& reference,
                             const std::vector<std::vector<Instance>>& instances) {
  std::vector<Offer> offers;
  for (const auto& target : reference.targets) {
    for (const Instance& instance : instances[target.stage]) {
      if (auto at = merged(instance.at, target.at)) {
        offers.push_back({std::move(*at), target.stage, instance.task});
      }
    }
  }
  return offers;
}

} // namespace

Expansion::Expansion(const Pipeline& pipeline, const StageSpec& stage,
                     const std::vector<std::vector<Instance>>& instances, Diagnostics& diagnostics)
    : axes_(pipeline.axes), stage_(stage) {
  const std::size_t before = diagnostics.count();
  SourceLocation location = stage.node->key_location;
  try {
    for (Assignment& at : axes_.product(stage.own_axes)) {
      combinations.push_back({std::move(at)});
    }
    for (const Reference& reference : stage.references) {
      location = reference.location;
      const auto& offers = offers_.emplace_back(pinned(offers_of(reference, instances), reference));
      const auto offered = axes_in(offers);
      auto& over = gathered.emplace_back(stage.is_report ? offered : stage.over);
      std::erase_if(over, [&](std::size_t axis) { return !has(offered, axis); });
      const InputSlot& slot = *(*stage.plugins.begin())->input(reference.input);
      if (!over.empty() && slot.arity == InputSlot::Arity::one) {
        const Axis& axis = axes_.all()[over[0]];
        throw Error(
            ErrorCode::axis_mismatch,
            fmt::format("`{}` takes one value, so it cannot be gathered over '{}'. Pin that "
                        "axis, as in [{}={}], or take it out of `over`.",
                        slot.name, axis.name, axis.columns[0], to_text(to_cell(axis.values[0][0]))),
            {{"name", axis.name}});
      }
      join(offers, over);
    }
    check_axes(diagnostics);
    add_filters_axes();
    apply_filters();
    if (combinations.empty() && diagnostics.count() == before) {
      diagnostics.add(stage.locate("only"), ErrorCode::axis_mismatch,
                      fmt::format("The stage '{}' is left with no tasks: no values "
                                  "of its axes fit all of its inputs and `only`.",
                                  stage.name));
    }
  } catch (const Error& error) {
    diagnostics.add(location, error);
  }
  if (diagnostics.count() > before) {
    combinations.clear();
  }
  std::ranges::sort(combinations, {}, &Combination::at);
}

std::vector<Offer> Expansion::pinned(std::vector<Offer> offers, const Reference& reference) const {
  if (reference.pins.empty()) {
    return offers;
  }
  std::set<std::size_t> others;
  for (const auto& pin : reference.pins) {
    if (!has(axes_in(offers), pin.column.axis)) {
      throw Error(ErrorCode::axis_mismatch,
                  fmt::format("This input has no axis '{}' to pin.", pin.name),
                  {{"name", pin.name}});
    }
    if (pin.other) {
      others.insert(pin.other->axis);
    }
  }
  std::map<Assignment, Offer> kept;
  for (const Assignment& other : axes_.product(others)) {
    pin_at(other, offers, reference, kept);
  }
  offers.clear();
  for (auto& each : kept) {
    offers.push_back(std::move(each.second));
  }
  return offers;
}

/// Keeps the offers that match the pins when the axes that those name have the values `other`.
void Expansion::pin_at(const Assignment& other, const std::vector<Offer>& offers,
                       const Reference& reference, std::map<Assignment, Offer>& kept) const {
  const auto wanted = [&](const Reference::Pin& pin) -> const Setting& {
    return pin.other ? axes_.value(*pin.other, other) : pin.value;
  };
  Labels labels;
  for (const auto& pin : reference.pins) {
    labels.push_back({"", pin.name, to_cell(wanted(pin))});
  }
  const std::size_t before = kept.size();
  for (const Offer& offer : offers) {
    if (!std::ranges::all_of(reference.pins, [&](const Reference::Pin& pin) {
          return offer.at[pin.column.axis] == absent ||
                 same_value(axes_.value(pin.column, offer.at), wanted(pin));
        })) {
      continue;
    }
    Assignment at = offer.at;
    for (const auto& pin : reference.pins) {
      at[pin.column.axis] = absent;
    }
    const auto joined = merged(at, other);
    if (joined && !kept.emplace(*joined, Offer{*joined, offer.stage, offer.task}).second) {
      throw Error(
          ErrorCode::axis_mismatch,
          fmt::format("Several of this input's tasks have {}. Pin that axis's other columns too.",
                      to_text(labels)),
          {{"value", to_text(labels)}});
    }
  }
  if (kept.size() == before && passes(other)) {
    throw Error(ErrorCode::axis_mismatch,
                fmt::format("This input has no task at {}.", to_text(labels)),
                {{"value", to_text(labels)}});
  }
}

void Expansion::join(const std::vector<Offer>& offers, const std::vector<std::size_t>& over) {
  std::map<Assignment, std::vector<const Offer*>> groups;
  for (const Offer& offer : offers) {
    Assignment rest = offer.at;
    for (const std::size_t axis : over) {
      rest[axis] = absent;
    }
    groups[rest].push_back(&offer);
  }
  // Groups are looked up by the axes that everything on both sides has.
  std::vector<std::size_t> shared = axes_in(combinations);
  std::erase_if(shared, [&](std::size_t axis) {
    return std::ranges::any_of(combinations, [&](auto& each) { return each.at[axis] == absent; }) ||
           std::ranges::any_of(groups, [&](auto& each) { return each.first[axis] == absent; });
  });
  std::map<Assignment, std::vector<decltype(groups)::const_pointer>> index;
  for (auto& group : groups) {
    std::ranges::sort(group.second, {},
                      [&](const Offer* offer) { return restricted(offer->at, over); });
    index[restricted(group.first, shared)].push_back(&group);
  }
  std::size_t count = 0;
  for (const Combination& combination : combinations) {
    count += index[restricted(combination.at, shared)].size();
  }
  require_few_tasks(static_cast<double>(count));
  std::vector<Combination> joined;
  for (const Combination& combination : combinations) {
    for (const auto* group : index[restricted(combination.at, shared)]) {
      if (auto at = merged(combination.at, group->first)) {
        joined.push_back({std::move(*at), combination.inputs});
        joined.back().inputs.push_back(group->second);
      }
    }
  }
  combinations = std::move(joined);
}

/// A filter says nothing about an assignment that lacks any of its axes.
bool Expansion::passes(const Assignment& at) const {
  return std::ranges::all_of(stage_.filters, [&](const Filter& filter) {
    if (std::ranges::any_of(filter.axes, [&](std::size_t axis) { return at[axis] == absent; })) {
      return true;
    }
    const Setting& value = axes_.value(filter.column, at);
    const auto bound = [&](const Setting& given) {
      return to_cell(given.empty() ? value : interpolate(given, axes_, at));
    };
    if (!filter.from.empty() || !filter.to.empty()) {
      return !cell_less(to_cell(value), bound(filter.from)) &&
             !cell_less(bound(filter.to), to_cell(value));
    }
    return std::ranges::any_of(filter.values, [&](const Setting& each) {
      return same_value(value, interpolate(each, axes_, at));
    });
  });
}

void Expansion::apply_filters() {
  if (stage_.filters.empty()) {
    return;
  }
  for (Combination& combination : combinations) {
    for (auto& group : combination.inputs) {
      std::erase_if(
          group, [&](const Offer* offer) { return !passes(*merged(combination.at, offer->at)); });
    }
  }
  std::erase_if(combinations, [&](const Combination& each) {
    return !passes(each.at) ||
           std::ranges::any_of(each.inputs, [](auto& group) { return group.empty(); });
  });
}

std::vector<std::size_t> Expansion::offered_axes() const {
  std::vector<std::size_t> all(stage_.own_axes.begin(), stage_.own_axes.end());
  for (const auto& offers : offers_) {
    std::ranges::copy(axes_in(offers), std::back_inserter(all));
  }
  return all;
}

/// An axis that only gives a filter its values is swept too.
void Expansion::add_filters_axes() {
  const std::vector<std::size_t> offered = offered_axes();
  std::set<std::size_t> added;
  for (const Filter& filter : stage_.filters) {
    std::ranges::copy_if(filter.axes, std::inserter(added, added.end()),
                         [&](std::size_t axis) { return !has(offered, axis); });
  }
  if (added.empty()) {
    return;
  }
  const std::vector<Assignment> values = axes_.product(added);
  require_few_tasks(static_cast<double>(values.size() * combinations.size()));
  std::vector<Combination> swept;
  for (const Combination& combination : combinations) {
    for (const Assignment& at : values) {
      swept.push_back({merged(combination.at, at).value(), combination.inputs});
    }
  }
  combinations = std::move(swept);
}

void Expansion::check_axes(Diagnostics& diagnostics) const {
  const std::vector<std::size_t> all = offered_axes();
  const auto require = [&](std::size_t axis, const SourceLocation& location) {
    if (!has(all, axis)) {
      diagnostics.add(location, ErrorCode::axis_mismatch,
                      fmt::format("Neither the stage '{}' nor its inputs have the axis '{}'.",
                                  stage_.name, axes_.all()[axis].name),
                      {{"name", axes_.all()[axis].name}});
    }
  };
  for (const std::size_t axis : stage_.over) {
    require(axis, stage_.locate("over"));
  }
  for (const Filter& filter : stage_.filters) {
    require(filter.column.axis, filter.location);
  }
}

} // namespace strata

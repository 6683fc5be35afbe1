#include "sdk/expression/formula_op.hpp"
#include "sdk/expression/functions.hpp"
#include "sdk/expression/kernel.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <mutex>

namespace strata {
namespace {

/// Returns `channel` of the jet of `formula`, in terms of the channels of its variables.
Expr make_channel_formula(const Expr& formula, const Channel& channel) {
  Expr sum = 0;
  for (const auto& [derivative, weight] : channel) {
    sum = sum + weight * differentiate_smooth(formula, derivative);
  }
  if (channel.size() > 1) {
    for (const Expr& variable : collect_nodes({&formula, 1}, Operation::unknown)) {
      sum = rewrite_in_channel(sum, variable->index, channel);
    }
  }
  return sum;
}

/// Returns all `channels` of each of `formulas`, with the channel varying fastest.
std::vector<Expr> make_jet_formulas(const std::vector<Expr>& formulas, const Channels& channels) {
  std::vector<Expr> jets;
  for (const Expr& formula : formulas) {
    for (std::size_t channel = 0; channel < channels.size(); ++channel) {
      jets.push_back(make_channel_formula(formula, channels[channel]));
    }
  }
  return jets;
}

/// Returns the row of `tiles` for `variable`, which indexes the concatenated rows of `inputs`.
/// Returns null if that tile is absent, as an adjoint is when it is not requested.
template <class T>
T* find_variable_row(std::span<const Tile<T>> inputs, std::span<const Tile<T>> tiles,
                     std::size_t variable) {
  std::size_t input = 0;
  for (; variable >= inputs[input].rows; ++input) {
    variable -= inputs[input].rows;
  }
  return tiles[input] ? tiles[input].at(variable) : nullptr;
}

class FormulaOp : public GenericOp<FormulaOp> {
public:
  explicit FormulaOp(std::vector<Expr> formulas) : formulas_(std::move(formulas)) {
    for (const Expr& variable : collect_nodes(formulas_, Operation::unknown)) {
      variable_count_ = std::max(variable_count_, variable->index + 1);
    }
  }

  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    std::size_t row_count = 0;
    for (const Shape& shape : inputs) {
      row_count += shape.size();
    }
    if (row_count < variable_count_) {
      throw Error(ErrorCode::shape_mismatch,
                  fmt::format("A formula uses {} variables, but its op has {} inputs.",
                              variable_count_, row_count));
    }
    return {{formulas_.size()}};
  }

  Setting::Map description() const override {
    Setting::List texts;
    for (const Expr& formula : formulas_) {
      texts.push_back({format_formula(formula)});
    }
    return {{"type", {"formula"}}, {"formulas", {texts}}};
  }

  std::size_t scratch_rows(std::span<const Shape> /*inputs*/, const Shape& /*output*/,
                           const Channels& channels) const override {
    return variable_count_ +
           (get_program(channels).get_row_count() + channels.size() - 1) / channels.size();
  }

  template <class T> void apply(const Forward<T>& pass) const {
    for (std::size_t variable = 0; variable < variable_count_; ++variable) {
      std::copy_n(find_variable_row(pass.inputs, pass.inputs, variable), pass.output.columns(),
                  pass.scratch.at(variable));
    }
    const Program& program = get_program(pass.channels);
    const Tile<T> values = get_registers(pass);
    program.run<T>({pass.batch, 0, pass.count, pass.scratch}, values);
    for (std::size_t i = 0; i < formulas_.size() * pass.channels.size(); ++i) {
      std::copy_n(values.at(program.get_result_row(i)), values.points,
                  get_flat_channel(pass.output, i));
    }
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    for (const Tile<T>& tile : adjoints.inputs) {
      for (std::size_t row = 0; row < tile.rows; ++row) {
        std::fill_n(tile.at(row), tile.columns(), T{0});
      }
    }
    const Tile<T> values = get_registers(pass);
    for (const Program::Partial& entry : get_program(pass.channels).get_partials()) {
      if (T* row = find_variable_row(pass.inputs, adjoints.inputs, entry.unknown)) {
        kernel::run(kernel::AddProduct<T>{1, get_flat_channel(adjoints.output, entry.formula),
                                          values.at(entry.row), row + entry.channel * values.points,
                                          values.points});
      }
    }
  }

private:
  /// Returns the values at `index`, which counts the channels of each row of `tile` in turn.
  template <class T> static T* get_flat_channel(const Tile<T>& tile, std::size_t index) {
    return tile.at(index / tile.channels, index % tile.channels);
  }

  /// Returns the program's registers, which follow the variables in the scratch tile of `pass`.
  template <class T> Tile<T> get_registers(const Forward<T>& pass) const {
    return {pass.scratch.at(variable_count_), 0, 1, pass.scratch.points, pass.scratch.points};
  }

  /// Returns the program for `channels`, which it compiles on first use.
  const Program& get_program(const Channels& channels) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [compiled_channels, compiled] : programs_) {
      if (compiled_channels == channels) {
        return compiled;
      }
    }
    return programs_
        .emplace_back(channels, Program(make_jet_formulas(formulas_, channels), channels))
        .second;
  }

  std::vector<Expr> formulas_;
  std::size_t variable_count_ = 0;
  mutable std::mutex mutex_;
  mutable std::list<std::pair<Channels, Program>> programs_;
};

} // namespace

std::shared_ptr<const Op> make_formula_op(std::vector<Expr> formulas) {
  return std::make_shared<FormulaOp>(std::move(formulas));
}

} // namespace strata

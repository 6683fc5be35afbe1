#include "sdk/expression/functions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace strata {
namespace {

/// Returns the function `name` that applies `operation` to its arguments.
BuiltinFunction make_builtin(std::string name, Operation operation,
                             std::size_t argument_count = 1) {
  return {std::move(name), argument_count,
          [operation](const std::vector<Expr>& arguments) {
            return make_operation(operation, arguments);
          },
          operation};
}

} // namespace

const std::vector<BuiltinFunction>& get_builtin_functions() {
  static const std::vector<BuiltinFunction> functions{
      make_builtin("abs", Operation::abs),
      make_builtin("sqrt", Operation::sqrt),
      make_builtin("exp", Operation::exp),
      make_builtin("log", Operation::log),
      make_builtin("sin", Operation::sin),
      make_builtin("cos", Operation::cos),
      make_builtin("asin", Operation::asin),
      make_builtin("acos", Operation::acos),
      make_builtin("atan", Operation::atan),
      make_builtin("sinh", Operation::sinh),
      make_builtin("cosh", Operation::cosh),
      make_builtin("tanh", Operation::tanh),
      make_builtin("erf", Operation::erf),
      make_builtin("atan2", Operation::atan2, 2),
      make_builtin("pow", Operation::power, 2),
      make_builtin("where", Operation::where, 3),
      {"tan", 1, [](const auto& arguments) { return tan(arguments[0]); }},
      {"min", 2, [](const auto& arguments) { return min(arguments[0], arguments[1]); }},
      {"max", 2, [](const auto& arguments) { return max(arguments[0], arguments[1]); }}};
  return functions;
}

std::string format_formula(const Expr& formula) {
  static const std::map<Operation, const char*> infix_operators{{Operation::add, " + "},
                                                                {Operation::multiply, " * "},
                                                                {Operation::divide, " / "},
                                                                {Operation::less, " < "}};
  if (formula->is_leaf()) {
    return formula->is_constant() ? fmt::to_string(formula->value)
                                  : fmt::format("v{}", formula->index);
  }
  std::vector<std::string> arguments;
  for (const Expr& argument : formula->arguments) {
    arguments.push_back(format_formula(argument));
  }
  if (const auto infix = infix_operators.find(formula->operation); infix != infix_operators.end()) {
    return fmt::format("({})", fmt::join(arguments, infix->second));
  }
  const auto function =
      std::ranges::find(get_builtin_functions(), formula->operation, &BuiltinFunction::operation);
  return fmt::format("{}({})", function->name, fmt::join(arguments, ", "));
}

} // namespace strata

#include "convert.hpp"
#include "sdk/io/in_memory_files.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

#include <memory>

namespace strata::python {
namespace {

/// A Setting's variant or a Cell.
template <class Variant> Variant to_scalar(nb::handle value) {
  if (value.is_none()) {
    return {};
  }
  if (nb::isinstance<nb::bool_>(value)) {
    return nb::cast<bool>(value);
  }
  if (std::int64_t whole = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, whole)) {
    return whole;
  }
  if (nb::isinstance<nb::float_>(value)) {
    return nb::cast<double>(value);
  }
  if (std::string text; nb::try_cast(value, text)) {
    return text;
  }
  throw Error(
      ErrorCode::type_mismatch,
      fmt::format("strata takes numbers of 64 bits, text and booleans here, and not {:.60}.",
                  nb::repr(value).c_str()));
}

template <class Variant> nb::object from_variant(const Variant& any) {
  return std::visit(
      []<class T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nb::none();
        } else if constexpr (std::is_same_v<T, Setting::List>) {
          nb::list list;
          for (const Setting& item : value) {
            list.append(to_python(item));
          }
          return list;
        } else if constexpr (std::is_same_v<T, Setting::Map>) {
          nb::dict dict;
          for (const auto& [key, item] : value) {
            dict[key.c_str()] = to_python(item);
          }
          return dict;
        } else {
          return nb::cast(value);
        }
      },
      any);
}

} // namespace

Setting to_setting(nb::handle value) {
  if (nb::isinstance<nb::dict>(value)) {
    return {to_map(value)};
  }
  if (!nb::isinstance<nb::list>(value)) {
    return {to_scalar<decltype(Setting::value)>(value)};
  }
  Setting::List list;
  for (const nb::handle item : value) {
    list.push_back(to_setting(item));
  }
  return {list};
}

Setting::Map to_map(nb::handle dict) {
  Setting::Map map;
  for (const auto [key, value] : nb::cast<nb::dict>(dict)) {
    map.push_back({nb::str(key).c_str(), to_setting(value)});
  }
  return map;
}

Cell to_cell(nb::handle value) {
  return to_scalar<Cell>(value);
}

Labels to_labels(nb::handle dict) {
  Labels labels;
  for (const auto [name, value] : nb::cast<nb::dict>(dict)) {
    const auto column = nb::cast<std::string>(name);
    labels.push_back({column.substr(0, column.find('.')), column, to_cell(value)});
  }
  return labels;
}

Table to_table(nb::handle parts) {
  Table table(nb::cast<std::string>(parts[0]), nb::cast<std::vector<std::string>>(parts[1]));
  for (const nb::handle row : nb::object(parts[2])) {
    std::vector<Cell> cells;
    for (const nb::handle cell : row) {
      cells.push_back(to_cell(cell));
    }
    table.add(std::move(cells));
  }
  return table;
}

StoredArray to_array(const std::string& name, nb::handle buffer) {
  using Memory = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  const auto memory = std::make_shared<Memory>(attribute<Memory>(buffer, "memory"));
  const ElementType type{.kind = attribute<char>(buffer, "kind"),
                         .item_size = attribute<std::size_t>(buffer, "item_bytes"),
                         .is_big_endian = attribute<bool>(buffer, "is_big_endian")};
  try {
    return {name, attribute<std::vector<std::size_t>>(buffer, "shape"),
            type, make_borrowed_source(memory->data(), memory->size(), memory),
            0,    attribute<bool>(buffer, "is_column_major")};
  } catch (const Error& error) {
    throw Error(error, fmt::format("The array '{}' cannot be read: {}", name, error.what()));
  }
}

nb::object decode_utf8(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::object to_python(const ErrorFields& fields) {
  nb::dict dict;
  for (const auto& [name, value] : fields) {
    dict[decode_utf8(name)] = decode_utf8(value);
  }
  return dict;
}

nb::object to_python(const Setting& setting) {
  return from_variant(setting.value);
}

nb::object to_python(const Cell& cell) {
  return from_variant(cell);
}

nb::object to_python(const Table& table) {
  nb::list rows;
  for (const auto& row : table.rows) {
    nb::list cells;
    for (const Cell& cell : row) {
      cells.append(to_python(cell));
    }
    rows.append(cells);
  }
  return nb::make_tuple(table.name, table.columns, rows);
}

nb::object to_python(const Labels& labels) {
  nb::dict dict;
  for (const Label& label : labels) {
    dict[label.column.c_str()] = to_python(label.value);
  }
  return dict;
}

nb::object to_python(std::vector<double> values, std::size_t rows, std::size_t columns) {
  auto* held = new std::vector<double>(std::move(values));
  const nb::capsule owner(
      held, [](void* vector) noexcept { delete static_cast<std::vector<double>*>(vector); });
  return nb::ndarray<nb::numpy, double, nb::f_contig>(held->data(), {rows, columns}, owner).cast();
}

} // namespace strata::python

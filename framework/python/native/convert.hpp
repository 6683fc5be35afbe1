// strata's data to and from Python's. All of it needs the GIL.
#pragma once

#include <strata/core/error_code.hpp>
#include <strata/core/setting.hpp>
#include <strata/core/table.hpp>
#include <strata/io/arrays.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace strata::python {

namespace nb = nanobind;

/// Of None, bool, int, float, str, list and dict. Throws Error at anything else.
Setting to_setting(nb::handle value);
Setting::Map to_map(nb::handle dict);
Cell to_cell(nb::handle value);
Labels to_labels(nb::handle dict);
/// From a name, the columns' names, and a list of rows.
Table to_table(nb::handle parts);
/// From a Buffer of strata/_arrays.py, whose memory it shares.
StoredArray to_array(const std::string& name, nb::handle buffer);

/// Returns `text` as a `str`, in which invalid UTF-8 is replaced.
nb::object decode_utf8(const std::string& text);

nb::object to_python(const ErrorFields& fields);
nb::object to_python(const Setting& setting);
nb::object to_python(const Cell& cell);
nb::object to_python(const Table& table);
nb::object to_python(const Labels& labels);
/// A NumPy array of `rows` × `columns`, which takes over values that go column by column.
nb::object to_python(std::vector<double> values, std::size_t rows, std::size_t columns);

template <class T> T attribute(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

} // namespace strata::python

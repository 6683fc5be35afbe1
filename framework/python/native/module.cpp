#include "bindings.hpp"
#include "cli/program.hpp"
#include "conformance/checks.hpp"
#include "pipeline/diagnostics.hpp"
#include "plugins.hpp"
#include "runner/machine.hpp"
#include "runner/results.hpp"
#include "sdk/io/in_memory_files.hpp"

namespace strata::python {
namespace {

/// Adds a file with the arrays in `buffers` to `files`, and returns its path.
std::string add_in_memory_file(InMemoryFileSet& files, const std::string& name,
                               const nb::dict& buffers) {
  ArrayFile file;
  for (const auto [key, buffer] : buffers) {
    file.arrays.push_back(to_array(nb::cast<std::string>(key), buffer));
  }
  return files.add_file(name, std::move(file));
}

/// Of a built-in plugin. Any other has none.
nb::object example_keys(const std::string& name) {
  const Registry registry = Registry::built_in();
  const bool is_known = registry.all().contains(name);
  return to_python(
      Setting{is_known ? subject_of(registry.get(name), {}).parameters : Setting::Map()});
}

int run_command(const std::vector<std::string>& program, const std::vector<nb::bytes>& given) {
  std::vector<std::string> words;
  words.reserve(given.size());
  for (const nb::bytes& word : given) {
    words.emplace_back(word.c_str(), word.size());
  }
  int status = 0;
  cli::job_program = program;
  Host::serve([&](Host& /*host*/) { status = cli::run_command_line(words); });
  return status;
}

/// Returns the attribute `name` of the package's module of exceptions.
nb::object import_error_type(const char* name) {
  return nb::module_::import_("strata._errors").attr(name);
}

/// Returns `diagnostic` as a `strata._errors.Diagnostic`.
nb::object convert_diagnostic(const Diagnostic& diagnostic) {
  nb::dict members;
  members["code"] = to_string(diagnostic.code);
  members["message"] = decode_utf8(printable(diagnostic.message, "\n"));
  members["fields"] = to_python(diagnostic.fields);
  if (!diagnostic.stage.empty()) {
    members["stage"] = decode_utf8(diagnostic.stage);
  }
  if (!diagnostic.key.empty()) {
    members["key"] = decode_utf8(diagnostic.key);
  }
  if (const std::optional<SourceLocation>& location = diagnostic.location) {
    members["file"] = decode_utf8(location->source->name);
    members["line"] = location->line;
    members["column"] = location->column;
  }
  return import_error_type("Diagnostic")(**members);
}

/// Sets Python's current exception to a `type_name` with the message, the code and the fields of
/// `error`. `keywords` are further arguments of its constructor.
void set_python_error(const char* type_name, const Error& error, const nb::dict& keywords = {}) {
  keywords["code"] = to_string(error.code);
  keywords["fields"] = to_python(error.fields);
  const nb::object type = import_error_type(type_name);
  const nb::object exception = type(decode_utf8(printable(error.what(), "\n")), **keywords);
  PyErr_SetObject(type.ptr(), exception.ptr());
}

void translate_exception(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const BadPipeline& error) {
    nb::list diagnostics;
    for (const Diagnostic& diagnostic : error.diagnostics) {
      diagnostics.append(convert_diagnostic(diagnostic));
    }
    nb::dict keywords;
    keywords["diagnostics"] = diagnostics;
    set_python_error("PipelineError", error, keywords);
  } catch (const Error& error) {
    set_python_error("Error", error);
  } catch (const std::filesystem::filesystem_error& error) {
    set_python_error("Error", Error(error.what()));
  }
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false); // Results may well live until the interpreter ends.
  nb::register_exception_translator(translate_exception);
  prepare_kernels();
  set_script_loader(load_script);
  module.attr("version") = STRATA_VERSION;
  module.def("prefix", [] { return install_prefix().string(); });
  module.def("main", run_command);
  module.def("to_toml", [](nb::handle value) { return to_toml(to_setting(value)); });
  module.def("to_text", [](nb::handle value) { return to_text(to_cell(value)); });
  module.def("task_name", [](nb::handle axes) { return file_name(to_labels(axes)); });
  module.def("example_keys", example_keys);
  module.def("suggest", [](const std::string& name, const std::vector<std::string>& valid) {
    return suggest(name, valid);
  });
  nb::class_<InMemoryFileSet>(module, "InMemoryFileSet")
      .def(nb::init())
      .def("add_file", add_in_memory_file)
      .def("clear", &InMemoryFileSet::clear)
      .def_prop_ro("directory", &InMemoryFileSet::get_directory);
  bind_runs(module);
  bind_figures(module);
  bind_models(module);
}

} // namespace
} // namespace strata::python

NB_MODULE(_native, module) {
  strata::python::bind(module);
}

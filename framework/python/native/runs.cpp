// Runs pipelines and comparisons, as a request of strata/_engine.py describes them.
#include "bindings.hpp"
#include "engine/comparison.hpp"
#include "engine/engine.hpp"
#include "pipeline/extends.hpp"
#include "pipeline/size.hpp"
#include "plugins.hpp"
#include "runner/conclusions.hpp"
#include "runner/progress.hpp"

namespace strata::python {
namespace {

/// Any thread may draw. A display that fails is no reason to end the run.
Display to_display(nb::handle display) {
  const auto method = [display](const char* name) {
    return [display, name](const std::string& line) {
      const nb::gil_scoped_acquire lock;
      try {
        display.attr(name)(nb::bytes(line.data(), line.size()));
      } catch (nb::python_error& error) {
        error.discard_as_unraisable(display);
      }
    };
  };
  Display made{.print = method("print")};
  if (attribute<bool>(display, "redraws")) {
    made.redraw = method("redraw");
  }
  return made;
}

/// All that a run takes besides its pipeline.
struct Request {
  explicit Request(nb::handle given)
      : options{.results_folder = attribute<std::optional<std::string>>(given, "out"),
                .cache = attribute<std::string>(given, "cache"),
                .uses_cache = !attribute<bool>(given, "is_in_memory"),
                .workers = attribute<std::optional<std::size_t>>(given, "jobs"),
                .keep_going = attribute<bool>(given, "keep_going"),
                .program = attribute<std::vector<std::string>>(given, "program")},
        display(to_display(given.attr("display"))), plugins(given.attr("plugins")),
        on_committed(given.attr("on_committed")) {
    if (const auto memory = attribute<std::optional<std::string>>(given, "memory")) {
      options.memory = parse_size(*memory, "memory");
    }
    if (const nb::object keys = given.attr("slurm"); !keys.is_none()) {
      slurm = to_map(keys);
    }
  }

  RunOptions options;
  std::optional<Setting::Map> slurm; ///< In place of those in the pipeline.
  Display display;
  nb::object plugins, on_committed;
};

/// What a run without a cache found in one stage, which is nowhere else.
struct Found {
  std::vector<Table> tables;
  Conclusions conclusions;
  Figures figures;
  bool is_final = false;
};

/// Shows progress. Without a cache, it also keeps what the run frees or does not sum up.
class Witness : public Progress {
public:
  explicit Witness(const Request& request)
      : Progress(!request.options.uses_cache, request.display),
        keeps_(!request.options.uses_cache) {}

  void began(const Run& run, std::size_t workers) override {
    Progress::began(run, workers);
    run_ = &run;
  }

  void finished(std::size_t index) override {
    Progress::finished(index);
    const PlannedTask& task = run_->plan.tasks[index];
    if (keeps_ && !task.value->content.figures.empty()) {
      figures_[task.value.get()] = task.value->content.figures;
    }
  }

  void ended() override {
    Progress::ended();
    if (!keeps_ || run_->count(Outcome::State::computed) < run_->selected.size()) {
      return;
    }
    for (std::size_t stage = 0; stage < run_->plan.instances.size(); ++stage) {
      if (run_->includes(stage) && !run_->plan.pipeline.stages[stage].is_report) {
        found.emplace_back(run_->plan.name(stage), found_in(stage));
      }
    }
  }

  std::vector<std::pair<std::string, Found>> found;

private:
  Found found_in(std::size_t stage) {
    Found made{.conclusions = conclusions_of(*run_, stage), .is_final = is_final(*run_, stage)};
    const std::vector<Labelled<Value>> values = run_->values(stage);
    const StageTables tables(values);
    for (const Table& header : tables.headers()) {
      made.tables.push_back(tables.merged(header.name));
    }
    for (const auto& [labels, value] : values) {
      made.figures.add(labels, figures_[value.get()]);
    }
    return made;
  }

  bool keeps_;
  const Run* run_ = nullptr;
  std::map<const Value*, std::vector<Figure>> figures_;
};

nb::dict stage_to_python(const Found& found) {
  nb::list tables;
  for (const Table& table : found.tables) {
    tables.append(to_python(table));
  }
  nb::dict stage;
  stage["tables"] = tables;
  stage["figures"] = found.figures;
  stage["is_final"] = found.is_final;
  stage["verdicts"] = found.conclusions.verdicts;
  stage["doubts"] = found.conclusions.faults;
  stage["controls"] = found.conclusions.controls;
  return stage;
}

nb::dict failure_to_python(const Summary::Failure& failure) {
  nb::dict dict;
  dict["task"] = decode_utf8(failure.task);
  dict["stage"] = failure.stage;
  dict["plugin"] = failure.plugin;
  dict["code"] = to_string(failure.error.code);
  dict["message"] = decode_utf8(failure.error.what());
  dict["fields"] = to_python(failure.error.fields);
  return dict;
}

/// `open` plans the study, on the job's thread.
nb::dict run(nb::handle given, const std::function<Study(Registry)>& open) {
  const Request request(given);
  Witness witness(request);
  RunResult result;
  std::vector<std::string> notes;
  Host::serve([&](Host& host) {
    Study study = open(registry_with(host, request.plugins));
    notes = study.notes;
    RunOptions options = request.options;
    if (request.slurm) {
      options.slurm = study.plan.pipeline.slurm;
      for (const auto& [key, value] : *request.slurm) {
        options.slurm->set(key, value);
      }
    }
    options.on_committed = [&](const EarlierResults& earlier) {
      host.ask([&] {
        if (!request.on_committed.is_none()) {
          const std::set<std::string>& stages = earlier.stages.overridden;
          request.on_committed(std::vector<std::string>(stages.begin(), stages.end()));
        }
      });
    };
    result = run_study(study, options, witness, host.stop());
    result.summary.stages.clear();
  });
  if (result.write_error) {
    throw Error(*result.write_error);
  }
  nb::list failures;
  for (const Summary::Failure& failure : result.summary.failures) {
    failures.append(failure_to_python(failure));
  }
  nb::dict stages;
  for (const auto& [name, found] : witness.found) {
    stages[name.c_str()] = stage_to_python(found);
  }
  nb::dict outcome;
  outcome["title"] = result.summary.title;
  outcome["notes"] = notes;
  outcome["changes"] = result.earlier.described();
  outcome["failures"] = failures;
  outcome["stages"] = stages;
  return outcome;
}

nb::dict run_file(nb::handle request, const std::string& file,
                  const std::vector<std::string>& stages,
                  const std::vector<std::string>& overrides) {
  return run(request, [&](Registry registry) {
    return Study(file, stages, overrides, std::move(registry));
  });
}

nb::dict run_text(nb::handle request, const std::string& name, const std::string& text,
                  const std::vector<std::string>& stages,
                  const std::vector<std::string>& overrides) {
  const bool is_users = !attribute<bool>(request, "is_in_memory");
  return run(request, [&](Registry registry) {
    try {
      return Study(name, merge_document({name, text}, overrides), stages, std::move(registry),
                   overrides);
    } catch (const BadPipeline& error) {
      if (is_users) {
        throw;
      }
      throw error.strip_locations();
    }
  });
}

nb::dict compare(nb::handle request, const std::string& title, const nb::dict& a, const nb::dict& b,
                 const nb::list& measures, const nb::dict& common) {
  ComparisonOptions options{.title = title,
                            .a = to_map(a),
                            .b = to_map(b),
                            .positions = nb::cast<std::optional<std::string>>(common["positions"]),
                            .resamples = nb::cast<std::optional<std::size_t>>(common["resamples"]),
                            .permutations =
                                nb::cast<std::optional<std::size_t>>(common["permutations"])};
  for (const nb::handle measure : measures) {
    options.measures.push_back({nb::cast<std::string>(measure[0]), to_map(measure[1])});
  }
  const bool has_report = !request.attr("out").is_none();
  return run(request, [&](Registry registry) {
    return ComparisonPipeline(options, std::move(registry)).study(has_report);
  });
}

/// Calls `function` while no run modifies the results in `directory`.
nb::object call_with_results_lock(const std::string& directory, nb::handle function) {
  std::optional<FileLock> lock;
  {
    const nb::gil_scoped_release released_gil;
    lock.emplace(std::filesystem::path(directory) / Results::lock_name, FileLock::Mode::wait);
  }
  return function();
}

} // namespace

void bind_runs(nb::module_& module) {
  module.def("call_with_results_lock", call_with_results_lock);
  module.def("run_file", run_file);
  module.def("run_text", run_text);
  module.def("compare", compare);
}

} // namespace strata::python

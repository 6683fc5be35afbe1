#include "bindings.hpp"
#include "plugin/call.hpp"
#include "runner/cache.hpp"

#include <strata/reporter.hpp>

namespace strata::python {
namespace {

/// A reporter that writes nothing, and keeps the figures that it is handed.
struct Collector : Reporter {
  Collector() : Reporter("figures", "") {}

  std::vector<File> write(const std::string& /*title*/,
                          const std::vector<Section>& sections) const override {
    figures = sections.at(0).figures;
    return {};
  }

  mutable std::vector<Figure> figures;
};

/// `tasks` has each one's axes and key, as run.json does. Nothing if one has left the cache.
std::optional<Figures> from_cache(const std::string& folder, const nb::list& tasks) {
  const Cache cache(folder);
  Figures figures;
  for (const nb::handle task : tasks) {
    std::optional<Entry> entry = cache.load(Digest::from_hex(nb::cast<std::string>(task["key"])));
    if (!entry) {
      return std::nullopt;
    }
    figures.add(to_labels(task["axes"]), std::move(entry->content.figures));
  }
  return figures;
}

nb::list draw(const Figures& figures) {
  nb::list drawn;
  for (const Figure& figure : figures.chosen()) {
    std::string image;
    {
      const nb::gil_scoped_release others_may_run;
      image = render(figure, ImageFormat::svg);
    }
    drawn.append(nb::make_tuple(figure.name, figure.title, figure.caption, image));
  }
  return drawn;
}

} // namespace

void Figures::add(const Labels& labels, std::vector<Figure> figures) {
  const auto holder = std::make_shared<Findings>();
  holder->content.figures = std::move(figures);
  items_.push_back({labels, holder});
}

std::vector<Figure> Figures::chosen() const {
  if (items_.empty()) {
    return {};
  }
  Collector collector;
  Schema schema;
  collector.declare(schema);
  schema.inputs.front().store({{.items = items_}});
  Report report;
  LoneTask task;
  collector.run(report, task);
  return collector.figures;
}

void bind_figures(nb::module_& module) {
  nb::class_<Figures>(module, "Figures").def("draw", draw);
  module.def("cached_figures", from_cache);
}

} // namespace strata::python

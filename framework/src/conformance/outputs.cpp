// Trainers and reporters are judged by what they make of a small made-up input.
#include "conformance/checks.hpp"
#include "conformance/trial.hpp"

#include <strata/networks/model.hpp>
#include <strata/pde.hpp>

namespace strata {
namespace {

/// u′ = u on [0, 1] from u = 1, by a network of 8 neurons. Before them it may have a fixed layer.
std::shared_ptr<Value> train(Subject subject, std::int64_t steps, Task* task = nullptr,
                             bool has_fixed_layer = false) {
  Equations pde;
  const Expr x = pde.interval({"x", 0, 1});
  const Expr u = pde.unknown("u");
  pde.require(d(u, x) == u);
  pde.on("x.min").require(u == 1);
  const auto problem = std::make_shared<Problem>();
  pose(pde, *problem);
  const auto network = std::make_shared<Network>();
  Blueprint net;
  auto node = Blueprint::input();
  if (has_fixed_layer) {
    node = net.layer(net.apply(dense_op({6, Activation::tanh, false}), {node}));
  }
  net.output(net.layer(net.dense(node, 8, Activation::tanh)));
  network->blueprint = std::make_shared<Blueprint>(net);
  subject.parameters.insert(
      subject.parameters.end(),
      {{"steps", {steps}}, {"interior_points", {32}}, {"boundary_points", {1}}});
  return call(subject.plugin, subject.parameters,
              {{"problem", single(problem)}, {"network", single(network)}}, task);
}

/// Keeps the snapshot of a step that is no round number, and hands it to the next run.
struct ResumingTask : LoneTask {
  void resumable_progress(double share, const std::function<Content()>& snapshot) override {
    if (share > 0.66 && !kept) {
      kept = snapshot();
    }
  }
  std::optional<Content> last_snapshot() override { return kept; }

  std::optional<Content> kept;
};

void require_exact_resumption(const Subject& subject) {
  ResumingTask task;
  const auto unbroken = train(subject, 40, &task);
  if (!task.kept) {
    throw Skipped{
        "It takes no snapshots, so after an interruption it starts again. Call `training.resume`."};
  }
  const auto resumed = train(subject, 40, &task);
  const auto curve = [](const Value& model) {
    const auto& figures = model.content.figures;
    return std::ranges::find(figures, "loss", &Figure::name)->panels.at(0).series.at(0).y;
  };
  if (resumed->content.checkpoints == unbroken->content.checkpoints &&
      curve(*resumed) != curve(*unbroken)) {
    throw Error("Its weights are the same, but not the losses that it records. Carry what those "
                "depend on in `training.resume` too.");
  }
  if (resumed->content.checkpoints != unbroken->content.checkpoints) {
    throw Error(
        "It ends elsewhere. Carry all that one step hands to the next in `training.resume`, "
        "and start at the step that this returns.");
  }
}

double loss_of(const Value& model) {
  return to_number(model.table("summary").rows.at(0).at(0)).value();
}

std::shared_ptr<Value> report(const Subject& subject, const std::string& text) {
  const auto shown = std::make_shared<Findings>();
  shown->content.tables.emplace_back("scores", std::vector<std::string>{"name", "value"})
      .add({text, 0.5});
  shown->content.verdicts = {text};
  shown->content.figures = {
      {"line",
       text,
       text,
       {{text, {text}, {text}, {{text, Series::Style::line, {1, 2}, {3, 4}}}}}}};
  return call(subject.plugin, subject.parameters, {{"show", single(shown)}});
}

} // namespace

std::vector<Check> trainer_checks(const Subject& subject) {
  return {{"it lowers the loss on fresh points",
           [subject] {
             require_at_most(loss_of(*train(subject, 500)) / loss_of(*train(subject, 0)), 0.5,
                             "The share of the loss that is left after 500 steps");
           }},
          {"it trains a network that has fixed weights",
           [subject] {
             require_at_most(loss_of(*train(subject, 500, nullptr, true)) /
                                 loss_of(*train(subject, 0, nullptr, true)),
                             0.5, "The share of the loss that is left after 500 steps");
           }},
          {"the same seed gives the same weights",
           [subject] {
             if (train(subject, 20)->content.checkpoints !=
                 train(subject, 20)->content.checkpoints) {
               throw Error("Two runs differ. Draw random numbers only from `training.random`.");
             }
           }},
          {"resumed from a snapshot, it gives the same weights and losses",
           [subject] { require_exact_resumption(subject); }}};
}

std::vector<Check> reporter_checks(const Subject& subject) {
  return {{"it writes its main file",
           [subject] {
             const auto made = report(subject, "plain");
             const std::string& name = dynamic_cast<const Report&>(*made).main_file;
             if (std::ranges::count(made->content.files, name, &File::name) != 1) {
               throw Error("Its files do not hold one named " + name + ".");
             }
           }},
          {"users' text does not become markup", [subject] {
             const auto made = report(subject, "<script>");
             for (const File& file : made->content.files) {
               const bool is_markup = file.name.ends_with(".html") || file.name.ends_with(".svg") ||
                                      file.name.ends_with(".md");
               if (is_markup && file.bytes.contains("<script>")) {
                 throw Error(file.name + " holds a verdict, a cell or a title unescaped.");
               }
             }
           }}};
}

} // namespace strata

#include <strata/core/snapshot.hpp>
#include <strata/stage.hpp>

#include <cmath>
#include <csignal>
#include <fstream>
#include <thread>

namespace {

using namespace strata;

/// Its one row shows what it was given, so that a test can read the task graph from the results.
struct Echo : Stage<Findings> {
  static constexpr auto summary = "Repeats its parameter and its inputs.";

  Setting say;
  std::vector<Gathered<Findings>> of;
  std::optional<std::filesystem::path> file;
  std::string fault = "none";
  std::optional<std::string> gate;
  double bytes = 0;

  void declare(Schema& schema) override {
    schema.add("say", say, "Anything.");
    schema.input("of", of, "Other echoes.").optional();
    schema.add("file", file, "A file that it depends on.");
    schema.add("fault", fault, "How to go wrong.")
        .one_of({"none", "throw", "nan", "escape", "hang", "file", "crash"});
    schema.add("gate", gate, "It waits for this file, and adds a line to NAME.log.");
    schema.add("bytes", bytes, "The memory that it claims to need.");
  }

  void outline(Findings& made) const override {
    made.content.tables.push_back({"echo", {"said"}});
    made.estimate.bytes = bytes;
  }

  /// Counts while it waits, and resumes its count.
  void pass_gate(Task& task) const {
    std::size_t count = 0;
    if (auto saved = task.last_snapshot()) {
      Snapshot(std::move(*saved)).carry(count);
    }
    std::ofstream(*gate + ".log", std::ios::app) << (count == 0 ? "fresh\n" : "resumed\n");
    while (!std::filesystem::exists(*gate)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      ++count;
      task.resumable_progress(0.5, [&] {
        Snapshot snapshot;
        snapshot.carry(count);
        return std::move(snapshot).content();
      });
    }
  }

  void run(Findings& made, Task& task) const override {
    std::string said = say.as<std::string>() != nullptr ? *say.as<std::string>() : to_toml(say);
    for (const auto& source : of) {
      said += "(";
      for (const auto& item : source.items) {
        said +=
            (said.back() == '(' ? "" : " ") + to_text(item.value->table("echo").rows.at(0).at(0));
      }
      said += ")";
    }
    made.table("echo").rows.push_back({fault == "nan" ? Cell(NAN) : Cell(said)});
    if (fault == "throw") {
      throw std::runtime_error("It was told to fail.");
    }
    if (fault == "escape" || fault == "file") {
      made.content.files.push_back({fault == "file" ? ".txt" : "../../../outside.txt", said});
    }
    if (fault == "crash") {
      std::raise(SIGKILL);
    }
    if (gate) {
      pass_gate(task);
    }
    while (fault == "hang") {
      task.progress(0);
    }
  }
};

} // namespace

STRATA_PLUGIN("fake.echo", Echo);

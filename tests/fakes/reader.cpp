#include <strata/stage.hpp>

#include <fstream>

namespace {

using namespace strata;

struct Reader : Stage<Findings> {
  static constexpr auto summary = "Repeats the first word of a file that has a default.";

  std::filesystem::path file = "usual.txt";
  std::size_t megabytes = 0;

  void declare(Schema& schema) override {
    schema.add("file", file, "It may be missing.");
    schema.add("megabytes", megabytes, "Of weights that it makes, and holds while it is needed.");
  }

  void outline(Findings& made) const override {
    made.content.tables.push_back({"echo", {"said"}});
    made.estimate = {.seconds = 1, .bytes = static_cast<double>(megabytes << 20)};
  }

  void run(Findings& made, Task& /*task*/) const override {
    std::string word = "nothing";
    std::ifstream(file) >> word;
    made.table("echo").add({word});
    made.content.checkpoints.emplace_back(std::vector<float>((megabytes << 20) / sizeof(float)));
  }
};

} // namespace

STRATA_PLUGIN(PLUGIN_NAME, Reader);

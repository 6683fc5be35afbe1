// A plugin whose answer comes from a library of its author's, and with HELPER, that library.
double fake_answer();

#ifdef HELPER
double fake_answer() {
  return 1;
}
#else
#include <strata/stage.hpp>

namespace {

struct Linked : strata::Stage<strata::Findings> {
  static constexpr auto summary = "Asks another library.";

  void outline(strata::Findings& made) const override {
    made.content.tables.push_back({"answer", {"value"}});
  }
  void run(strata::Findings& made, strata::Task& /*task*/) const override {
    made.table("answer").add({fake_answer()});
  }
};

} // namespace

STRATA_PLUGIN("fake.linked", Linked);
#endif

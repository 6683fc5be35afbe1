#include "runner/entry.hpp"

#include <boost/interprocess/streams/bufferstream.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <sstream>

namespace strata {
namespace {

struct BoundedArchive : cereal::BinaryInputArchive {
  BoundedArchive(std::istream& stream, std::size_t bytes)
      : BinaryInputArchive(stream), bytes(bytes) {}
  std::size_t bytes;
};

} // namespace
} // namespace strata

// cereal trusts the lengths and the bools that it reads. Others may write to a shared cache.
namespace cereal {

void serialize(BinaryInputArchive& archive, SizeTag<size_type&>& length) {
  archive(length.size);
  // Each item has a byte of its own, so all lengths together are at most the entry's.
  std::size_t& left = static_cast<strata::BoundedArchive&>(archive).bytes;
  if (length.size > left) {
    throw Exception("A length is out of bounds.");
  }
  left -= length.size;
}

void load(BinaryInputArchive& archive, bool& flag) {
  std::uint8_t byte = 0;
  archive(byte);
  flag = byte != 0;
}

} // namespace cereal

namespace strata {

// The layout needs no migrations: every key holds the core library's bytes, and the header a
// version.
// clang-format off
template <class A> void serialize(A& a, Interval& v) { a(v.low, v.high); }
template <class A> void serialize(A& a, Tick& v) { a(v.position, v.label); }
template <class A> void serialize(A& a, FigureAxis& v) { a(v.label, v.log, v.range, v.ticks); }
template <class A> void serialize(A& a, Series& v) { a(v.name, v.style, v.x, v.y, v.low, v.high, v.shades, v.shade_label); }
template <class A> void serialize(A& a, Panel& v) { a(v.title, v.x, v.y, v.series, v.map); }
template <class A> void serialize(A& a, File& v) { a(v.name, v.bytes); }
template <class A> void serialize(A& a, Caveat& v) { a(v.cause, v.hint, v.is_control, v.kind); }
template <class A> void serialize(A& a, Termination& v) { a(v.reason, v.error_estimate, v.error_location, v.data_misfit); }
template <class A> void serialize(A& a, VerificationResult& v) { a(v.status, v.error_estimate, v.accuracy); }
// clang-format on
template <class A> void serialize(A& a, HeatMap& v) {
  a(v.label, v.columns, v.rows, v.x, v.y, v.values, v.diverging, v.contours, v.range, v.x_rules,
    v.y_rules);
}
template <class A> void serialize(A& a, Figure& v) {
  a(v.name, v.title, v.caption, v.panels, v.columns, v.overlay);
}
template <class A> void serialize(A& a, Table& v) {
  a(v.name, v.columns, v.label_columns, v.rows, v.display_names);
}
template <class A> void serialize(A& a, Content& v) {
  a(v.tables, v.figures, v.files, v.checkpoints, v.pieces, v.verdicts, v.caveat, v.termination,
    v.verification_results);
}

std::string encode_entry(double seconds, const Content& content) {
  // Reserved pages cost nothing until they are written, and a string that grew would be copied.
  std::size_t most = 1 << 16;
  for (const File& file : content.files) {
    most += file.bytes.size();
  }
  std::string bytes;
  bytes.reserve(most);
  std::ostringstream stream(std::move(bytes));
  cereal::BinaryOutputArchive{stream}(seconds, content);
  return std::move(stream).str();
}

std::optional<Entry> decode_entry(std::string_view bytes) {
  boost::interprocess::ibufferstream stream(bytes.data(), bytes.size());
  try {
    Entry entry;
    BoundedArchive(stream, bytes.size())(entry.seconds, entry.content);
    return entry;
  } catch (const cereal::Exception&) {
    return std::nullopt;
  }
}

} // namespace strata

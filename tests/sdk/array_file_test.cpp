#include "csv_fixture.hpp"
#include "sdk/io/formats.hpp"

#include <strata/io/npz.hpp>

#include <cmath>

using namespace strata;
using namespace strata::test;

BOOST_FIXTURE_TEST_SUITE(array_files, CsvFile)

BOOST_AUTO_TEST_CASE(errors_about_an_array_have_its_file_and_its_name) {
  std::ofstream(path, std::ios::binary)
      << to_npz({{"first", 2, {1, 2}}, {"second", 1, {INFINITY}}});
  const ArrayFile file = open_arrays(path);
  const auto expect_file_error = [&](const std::function<void()>& action, ErrorCode code,
                                     ErrorFields fields) {
    fields["file"] = path.string();
    expect_error(action, {.code = code, .fields = fields});
  };
  expect_file_error([&] { file.at("frist"); }, ErrorCode::unknown_name,
                    {{"name", "frist"}, {"suggestion", "first"}});
  expect_file_error([&] { file.get_single_array(); }, ErrorCode::ambiguous_format,
                    {{"value", "2"}});
  expect_file_error([&] { file.at("second").read_finite_values(); }, ErrorCode::not_finite,
                    {{"name", "second"}, {"value", "inf"}});
  expect_file_error([&] { file.at("first").make_layer({}); }, ErrorCode::layout_required,
                    {{"name", "first"}});
  expect_file_error([&] { file.at("first").make_layer({"points"}); }, ErrorCode::shape_mismatch,
                    {{"name", "first"}});
  std::filesystem::resize_file(path, 100);
  expect_file_error([&] { open_arrays(path); }, ErrorCode::corrupt_file, {});
  std::filesystem::remove(path);
  expect_file_error([&] { open_arrays(path); }, ErrorCode::unreadable_file, {});
}

BOOST_AUTO_TEST_CASE(two_compressed_arrays_are_read_alternately_and_a_third_evicts_the_first) {
  constexpr std::size_t size = 1 << 23;
  std::ofstream(path) << std::string(size / 1000, ' ');
  std::array<int, 3> inflation_counts{};
  std::vector<ByteSource> arrays;
  arrays.reserve(inflation_counts.size());
  for (int& count : inflation_counts) {
    arrays.push_back(make_inflated_source(path, size, [&count] {
      ++count;
      return std::string(size, 'a');
    }));
  }
  for (const std::size_t index : {0, 1, 0, 1, 0, 1, 2, 1, 0}) {
    char byte = 0;
    arrays[index].open_reader()(size - 1, 1, &byte);
    BOOST_TEST(byte == 'a');
  }
  BOOST_TEST((inflation_counts == std::array{2, 1, 1}));
}

BOOST_AUTO_TEST_CASE(an_npy_header_is_parsed_by_its_grammar) {
  const auto parse_header = [](const std::string& dict) {
    return parse_npy_header(std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dict.size()) +
                            '\0' + dict);
  };
  for (const char* dict :
       {"{'descr': '>f8', 'fortran_order': True, 'shape': (60, 5), }  \n",
        "{'descr':'>f8','fortran_order':True,'shape':(60,5)}",
        "{ \"shape\" : ( 60L , 5L , ) ,\n\"descr\":\">f8\",'fortran_order':  True }"}) {
    const ArrayHeader header = parse_header(dict);
    BOOST_TEST(header.is_column_major, dict);
    BOOST_TEST(header.dimensions == std::vector<std::size_t>({60, 5}), dict);
    BOOST_TEST(
        (header.type.kind == 'f' && header.type.item_size == 8 && header.type.is_big_endian));
  }
  for (const char* dict :
       {"{'descr':'<f8','shape':(60,5)}", "{'descr':'<f8','fortran_order':Maybe,'shape':(60,5)}",
        "{'descr':'<f8','fortran_order':False,'shape':(-60,5)}",
        "{'descr':'<f8','fortran_order':False,'shape':(6.5,5)}",
        "{'descr':'<f8','fortran_order':False,'shape':(60,5"}) {
    expect_error([&] { parse_header(dict); }, {.code = ErrorCode::corrupt_file});
  }
  expect_error([&] { parse_header("{'descr':[('a','<f8')],'fortran_order':False,'shape':(60,)}"); },
               {.code = ErrorCode::unsupported_format});
}

BOOST_AUTO_TEST_SUITE_END()

#include <ridable/framework/io/entries.hpp>

#include "framework/io/read_array_fixture.hpp"

namespace ridable {
namespace {

using ReadEntries = test::TemporaryDirectoryTest;

TEST_F(ReadEntries, ReadsSameMatrixFromAllFormats) {
  const Array matrix_with_nan = Eigen::MatrixXd{{1.5, not_a_number, 0}, {not_a_number, -2, 7}};
  io::write_array(get_path("with_nan.npy"), matrix_with_nan);
  for (const io::Input& input : std::vector<io::Input>{
           {"with_nan", matrix_with_nan},
           get_path("with_nan.npy"),
           write_file("a", "1,1,1.5\n2,2,-2\n1,3,0\n2,3,7\n"),
           write_file("b", "row;column;value\r\n0;0;1,5\r\n1;1;-2\r\n0;2;0\r\n1;2;7\r\n"),
           write_file("c", ",user,film,stars\n0,ann,Up,1.5\n1,bob,Her,-2\n2,ann,It,0\n3,bob,It,7\n"),
           write_file("e", "rating,movieId,userId,time\n1.5,1,1,9\n-2,2,2,9\n0,3,1,9\n7,3,2,9\n"),
           write_file("d",
                      "%%MatrixMarket matrix coordinate real general\n2 3 4\n1 1 1.5\n2 2 -2\n1 3 0\n2 "
                      "3 7\n")}) {
    const SparseMatrix known_entries = io::read_entries(input).known;
    EXPECT_EQ(known_entries.nonzero_count(), 4) << input.name();
    EXPECT_EQ(test::copy_values(known_entries.to_dense()), (test::Values{1.5, 0, 0, 0, -2, 7})) << input.name();
  }
}

TEST_F(ReadEntries, IndexesRowAndColumnNamesSeparately) {
  EXPECT_THAT(io::read_entries(write_file("a", "30,7,1.5\n7,9,2\n")).names, testing::ElementsAre("7", "30", "7", "9"));
  EXPECT_TRUE(io::read_entries(write_file("a", "1,0,1.5\n2,1,2\n")).names.empty());
}

TEST_F(ReadEntries, ParsesIndicesOfEveryLength) {
  std::vector<std::string> names;
  std::string text;
  for (std::size_t length = 1; length <= 10; ++length) {
    names.emplace_back("9081726354", length);
    text += names.back() + ",5,1.25000\n";
  }
  names.emplace_back("5");
  EXPECT_EQ(io::read_entries(write_file("a", text)).names, names);
}

TEST_F(ReadEntries, ReportsAmbiguousAndMalformedInput) {
  for (const auto& [text, expected_substring] :
       {std::pair("1,1,5\n2,1,3\n2,2,1\n1,1,5\n", "line 4: duplicate of the entry in"),
        {"0,1,2\n0,0,1.5\n", "may be data or a header"},
        {"4 4 1\n1 2 0.5\n", "may be an entry or a size line"},
        {"1,1,5\n2,1,\n", "line 2: the value in column 3 is missing"},
        {"%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 5\n1 2 5\n",
         "line 4: duplicate of the entry on line 3"},
        {"1,0,3,4\n0,5,0,7\n", "column_roles"}}) {
    const io::Input input = write_file("a", text);
    EXPECT_THAT([&] { io::read_entries(input); }, test::throws_input_error(expected_substring));
  }
}

}  // namespace
}  // namespace ridable

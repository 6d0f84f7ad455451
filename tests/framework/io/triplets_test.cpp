#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/triplets.hpp>

#include "support/errors.hpp"
#include "support/temporary_directory.hpp"

namespace ridable {
namespace {

using testing::ElementsAre;

class ReadTriplets : public test::TemporaryDirectoryTest {
 protected:
  io::NamedTriplets parse_triplets(std::string_view text) const { return io::read_triplets(write_file("t.csv", text)); }
};

TEST_F(ReadTriplets, ParsesAllDialectsAndHeaders) {
  for (const char* text : {
           "# pandas writes no comment\n0,1,2\n3,2,0\n",
           "chosen,other,anchor,seconds\n1,2,0,0.5\n2,0,3,1.5\n",
           "1 2 3\r\n4 3 1",
           "Survey of May\nanchor near far\na b c\nd c a\n",
           "-5;10;200\n3000;200;-5\n",
           "Survey\ni,j,k\n0.0,1.0,2.0\n3.0,2.0,0.0\n",
           "far,Anchor,near\n2,0,1\n0,3,2\n",
           "loser,item,winner\n2,0,1\n0,3,2\n",
           ",0,1,2\n0,0,1,2\n1,3,2,0\n",
           "user,head,winner,loser,note\nann,a,b,c,\nbob,d,c,a,slow\n",
           "New York,Paris,\"Rome, Italy\"\nOslo,\"Rome, Italy\",New York\n",
       }) {
    const auto [triplets, items] = parse_triplets(text);
    EXPECT_THAT(triplets, ElementsAre(Triplet{0, 1, 2}, Triplet{3, 2, 0})) << text;
    EXPECT_EQ(items.size(), 4) << text;
  }
}

TEST_F(ReadTriplets, SortsIntegerIdsAndKeepsNamesInInputOrder) {
  EXPECT_THAT(parse_triplets("10,9,100\n").items, ElementsAre("9", "10", "100"));
  EXPECT_THAT(parse_triplets("pear,7,apple\n").items, ElementsAre("pear", "7", "apple"));
}

TEST_F(ReadTriplets, FirstRowThatNeverRecursNeedsHasHeader) {
  io::Input input = write_file("t.csv", "first,second,third\na,b,c\nb,a,c\n");
  EXPECT_THAT([&] { io::read_triplets(input); }, test::throws_input_error("set has_header"));
  input.table_options.has_header = true;
  EXPECT_THAT(io::read_triplets(input).items, ElementsAre("a", "b", "c"));
  input.table_options.has_header = false;
  EXPECT_EQ(io::read_triplets(input).items.size(), 6);
}

TEST_F(ReadTriplets, RejectsAmbiguousPandasDefaultHeader) {
  for (const char* text : {"0,1,2\n7,0,4\n", "0,1,2\n0,2,1\n0,1,3\n", "0;1;2\n1;2;3\n3;1;4\n"}) {
    EXPECT_THAT([&] { parse_triplets(text); }, test::throws_input_error("may be data or a header"));
    EXPECT_EQ(parse_triplets(std::string("# ") + text).triplets.size() + 1,
              parse_triplets(std::string("# comment\n") + text).triplets.size());
  }
}

TEST_F(ReadTriplets, ReadsNpyArray) {
  io::write_array(get_path("t.npy"), Eigen::MatrixXd{{5, 1, 3}});
  EXPECT_THAT(io::read_triplets(get_path("t.npy")).triplets, ElementsAre(Triplet{2, 0, 1}));
}

TEST_F(ReadTriplets, MapsTestTripletsToTrainingItems) {
  const std::vector<std::string> items{"a", "b", "c", "d"};
  EXPECT_THAT(io::read_triplets(write_file("t.csv", "d,b,a\n"), items), ElementsAre(Triplet{3, 1, 0}));
  EXPECT_THAT([&] { io::read_triplets(write_file("t.csv", "d,e,a\n"), items); },
              test::throws_input_error("'e' does not occur in the training triplets"));
}

TEST_F(ReadTriplets, ReportsMalformedRowsWithLineNumber) {
  for (const char* text : {"3,1,2\n0,1\n", "3,1,2\n0,1,2,3\n", "3,1,2\n0,x,2\n", "3,1,2\n0,1.5,2\n", "3,1,2\n0,1,1\n",
                           "a,b,c\na,,c\n", "a,b,c\na,NA,c\n", "anchor,near,far\nanchor,near,far\n"}) {
    EXPECT_THAT([&] { parse_triplets(text); }, test::throws_input_error("t.csv, line 2")) << text;
  }
  EXPECT_THAT([&] { parse_triplets("x0,1,2\n0,1,2\n"); }, test::throws_input_error("t.csv, line 1"));
  EXPECT_THAT([&] { parse_triplets("anchor,near,far\n"); }, test::throws_input_error("no data rows"));
}

}  // namespace
}  // namespace ridable

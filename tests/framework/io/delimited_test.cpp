#include <ridable/framework/linalg/random.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include "framework/io/read_array_fixture.hpp"

#include <fmt/format.h>

namespace ridable {
namespace {

using ReadDelimited = test::ReadArrayTest;

TEST_F(ReadDelimited, ParsesAllDialects) {
  for (const char* text : {
           "1.5,-2,3\n4,5,60\n",
           "1.5, -2, 3\r\n4, 5, 60",
           "1.5,\t-2,\t3\r4,\t5,\t60\r",
           "\xef\xbb\xbf+1.5;-2;3\r\r\n4;5;60\r\r\n",
           "sep=;\n1,5;-2;3\n4;5;60,0\n",
           "1,5\t-2\t3\n4\t5\t60\n",
           "1,5 -2 3\n4 5 60\n",
           "  1.5   -2 \t3 \n  4.    5 \t60\n",
           "\"1,5\",\"-2\",\"3\"\n\"4\",\"5\",\"60\"\n",
           "Run 3, of 2024; final\n\nx,\"y,\n\"\"z\"\"\",w\n1.5,-2,3\n4,5,60\n",
           "Made,2024-01-31,\n,,\n1.5,-2,3,\n\n# a \"note\n4,5,60,\n\n",
           "0.15D+01 \xe2\x88\x92\x32 3d0\n% note\n4 5 0.6+002\n",
           ",0,1,2\n0,1.5,-2,3\n1,4,5,60\n",
           "\ta\tb\tc\n7\t1.5\t-2\t3\n9\t4\t5\t60\n",
           " 0 1 2\n0 1.5 -2 3\n1 4 5 60\n",
           ",400.5,532,650\nann,1.5,-2,3\nbob,4,5,60\n",
           "id,0,1,2\n0,1.5,-2,3\n1,4,5,60\n",
           "0,1,2\n1.5,-2.0,3.0\n4.0,5.0,60.0\n",
           "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1.5,-2,3\n\"2\",4,5,60\n",
           "\"V1\" \"V2\" \"V3\"\n\"1\" 1.5 -2 3\n\"2\" 4 5 60\n",
           "ann,1.5,-2,3\n\"b, c\",4,5,60\n",
       }) {
    expect_array(text, {2, 3}, {1.5, -2, 3, 4, 5, 60});
  }
}

TEST_F(ReadDelimited, PromotesToComplexIfAnyCellIsComplex) {
  expect_array("2,1\n (3e+0-4e-1j), -2j\n5+-1j,1+2i\n", {3, 2}, {2, 0, 1, 0, 3, -0.4, 0, -2, 5, -1, 1, 2});
}

TEST_F(ReadDelimited, RejectsZeroBasedFirstRowOnlyIfAmbiguous) {
  expect_array("0,1\n1,0\n", {2, 2}, {0, 1, 1, 0});
  expect_array("0\n1\n1\n", {3, 1}, {0, 1, 1});
  expect_array("a,b\n0,1\n5,6\n", {2, 2}, {0, 1, 5, 6});
  expect_array(",0\n0,2.5\n1,3.5\n", {2, 1}, {2.5, 3.5});
  expect_input_error("0,1\n5,6\n7,8\n", "line 1: '0,1' may be data or a header");
  expect_input_error("0\n2.5\n3.5\n", "line 1: '0' may be data or a header");
}

TEST_F(ReadDelimited, RejectsNumericLabelsUnlessDisambiguated) {
  expect_input_error("0,1.5\n1,2.5\n", "line 1: column 1 may be values, or labels");
  expect_input_error("k,a\n0,7\n1,9\n2,8\n", "line 2: column 1 may be values");
  expect_input_error("9 1.5\n4 2.5\n6 3\n", "line 1: column 1 may be values");
  expect_input_error("V1 V2\n1 1.5 2\n2 3 4\n", "line 2: column 1 may be values");
  expect_input_error(",k,a\n0,0,7\n1,1,9\n2,2,8\n", "line 2: column 2 may be values");
  expect_array("0.0,1.5\n1,2.5\n", {2, 2}, {0, 1.5, 1, 2.5});
  expect_array("age,height\n9,1.5\n4,1.1\n6,1.2\n", {3, 2}, {9, 1.5, 4, 1.1, 6, 1.2});
  expect_array("Index,a\n5,7\n6,9\n", {2, 1}, {7, 9});

  expect_input_error("2019;2020\n5;6\n", "line 1: '2019;2020' may be data or a header");
  expect_input_error("land,2019,2020\nPeru,5,6\n", "line 1: 'land,2019,2020' may be data");
  expect_array("#2019;2020\n5;6\n", {1, 2}, {5, 6});
  expect_array(",2019,2020\nPeru,5,6\n", {1, 2}, {5, 6});
}

/// Returns 12 rows of 3 random values. Each row is prefixed with row * `step` formatted by `label_format`, which may be
/// empty.
std::string make_random_rows(std::string_view label_format, double step, bool round_to_integer = false) {
  Random random(1);
  std::string text;
  for (int row = 0; row < 12; ++row) {
    text += fmt::format(fmt::runtime(label_format), row * step);
    for (const char* delimiter : {";", ";", "\n"}) {
      const double value = 100 * random.normal();
      text += fmt::format("{}{}", round_to_integer ? std::round(value) : value, delimiter);
    }
  }
  return text;
}

TEST_F(ReadDelimited, RejectsMonotonicFirstRowOrColumn) {
  for (const char* header : {"400.5;401;401.5\n", "0.1;0.5;2.5\n"}) {
    expect_input_error(header + make_random_rows("", 0), "may be data or a header");
    EXPECT_EQ(io::read_array(write_file("a", "a;b;c\n" + (header + make_random_rows("", 0)))).rows(), 13);
  }
  expect_input_error("1;2;3\n" + make_random_rows("", 0, true), "line 1: '1;2;3' may be data");
  expect_input_error("3\n1.5\n0.25\n7.5\n", "line 1: '3' may be data");
  for (const char* label_format : {"{:.3f};", "{:.18e};", "{:.2f};"}) {
    expect_input_error("dose;a;b;c\n" + make_random_rows(label_format, 1.0 / 128), "line 2: column 1 may be values");
  }
  expect_array("0.1;0.2;0.3\n0.9;0.4;0.5\n", {2, 3}, {0.1, 0.2, 0.3, 0.9, 0.4, 0.5});
}

TEST_F(ReadDelimited, IgnoresColumnsOfTextAndTime) {
  for (const char* text : {"time,a,b\n0,1.5,-2\n0.1,4,5\n", "a,b,Time (s)\n1.5,-2,0\n4,5,0.1\n",
                           "a,ID,b\n1.5,9,-2\n4,7,5\n", "t,a,b\n9,1.5,-2\n8,4,5\n", "a,state,b\n1.5,rest,-2\n4,,5\n",
                           "1.5\t2024-01-31 10:00\t-2\n4\t2024-01-31 10:01\t5\n"}) {
    expect_array(text, {2, 2}, {1.5, -2, 4, 5});
  }
  expect_array("x,t\n1.5,9\n4,5\n6,7\n", {3, 2}, {1.5, 9, 4, 5, 6, 7});
  expect_array("age,time\n1,0.5\n0.5,1\n", {2, 2}, {1, 0.5, 0.5, 1});
  expect_input_error("a,mass\n1.5,12kg\n4,9kg\n", "'12kg' in column 2 is not a number");
}

TEST_F(ReadDelimited, KeysSettleAmbiguousTables) {
  const auto read_values = [&](const char* text, io::TableOptions options) {
    io::Input input = write_file("a", text);
    input.table_options = std::move(options);
    return test::copy_values(io::read_array(input));
  };
  EXPECT_EQ(read_values("2019;2020\n5;6\n", {.has_header = true}), (test::Values{5, 6}));
  EXPECT_EQ(read_values("2019;2020\n5;6\n", {.has_header = false}), (test::Values{2019, 2020, 5, 6}));
  EXPECT_EQ(read_values("0,1.5\n1,2.5\n", {.column_roles = {"ignore"}}), (test::Values{1.5, 2.5}));
  EXPECT_EQ(read_values("0,1.5\n1,2.5\n", {.column_roles = {"value"}}), (test::Values{0, 1.5, 1, 2.5}));
  EXPECT_THAT([&] { read_values("1,2\n", {.column_roles = {"source"}}); }, test::throws_input_error("not a role"));
}

TEST_F(ReadDelimited, NeverDropsRowsOfMissingValues) {
  expect_input_error("a,b\n1.5,2\n,\n3,4\n5,7\n", "line 3: a row of empty cells");
  expect_input_error("a\tb\n\t\n1.5\t2\n", "line 2: a row of empty cells");
  expect_input_error(",a,b\nx,1.5,2\n#3,3,4\n", "line 3: '#3' may be a name or a comment");
  expect_array("1.5,2\n,\n3,4\n", {2, 2}, {1.5, 2, 3, 4});
  expect_array("ann,1.5,2\n,,\n", {1, 2}, {1.5, 2});
}

TEST_F(ReadDelimited, ReadPointSkipsNumericLabelChecks) {
  EXPECT_EQ(io::read_point(write_file("a", "0,1\n1,0\n2,0\n")).shape(), (Shape{3, 2}));
  EXPECT_EQ(io::read_point(write_file("b", make_random_rows("{};", 0.5))).shape(), (Shape{12, 4}));
}

TEST_F(ReadDelimited, ReadColumnsIgnoresUnselectedColumnsAndValidatesSelection) {
  for (const char* text : {
           "0.1,1.5,7,2\n0.2,3.5,NA,4\n",
           "time,a,state,b,note\n2024-01-31 10:00,1.5,rest,2,\n2024-01-31 10:01,3.5,,4,blink\n",
           "ann;1,5;x;2;y\nbob;3,5;x;4;y\n",
           "ann,1.5,rest,2,blink\nbob,3.5,,4,\n",
           ",0,1,2\n0,1.5,7,2\n1,3.5,8,4\n",
       }) {
    EXPECT_EQ(test::copy_values(io::read_columns(write_file("a", text), "4,2")), (test::Values{2, 1.5, 4, 3.5}))
        << text;
  }
  for (const auto& [column_selection, expected_substring] : {std::pair("3", "line 2: the value in column 3 is missing"),
                                                             {"2-9", "no column 9"},
                                                             {"0", "from 1"},
                                                             {"2-1", "backwards"},
                                                             {"1,1", "twice"}}) {
    const std::string columns = column_selection;
    EXPECT_THAT([&] { io::read_columns(write_file("a", "7,5,3\n4,5,\n"), columns); },
                test::throws_input_error(expected_substring));
  }
}

TEST_F(ReadDelimited, DistinguishesDecimalCommaFromSeparator) {
  expect_array("y\n1,5\n2,05\n", {2, 1}, {1.5, 2.05});
  expect_array("1,5\n-0,5\n", {2, 1}, {1.5, -0.5});
  expect_input_error("1,5\n7,25\n3,5\n", "line 1: the row may be two values, or one");
  expect_array("1,5;\n7,25;\n3,5;\n", {3, 1}, {1.5, 7.25, 3.5});
  expect_array("1.0,5\n7,25\n3,5\n", {3, 2}, {1, 5, 7, 25, 3, 5});
}

TEST_F(ReadDelimited, ReportsMalformedInputWithLineNumber) {
  expect_input_error("1,2,3\n4,,6\n", "line 2: the value in column 2 is missing");
  expect_input_error(",2,3\n4,5,6\n", "line 1: the value in column 1 is missing");
  expect_input_error("1\t2\n3\t\n", "line 2: the value in column 2 is missing");
  expect_input_error("a,b\n1,\n3,\n", "line 2: the value in column 2 is missing");
  expect_input_error("1\n\"\"\n3\n", "line 2: the value in column 1 is missing");
  expect_input_error("NA,NA\n1,2\n", "line 1: the value in column 1 is missing ('NA')");
  expect_input_error("1,2\n#N/A,4\n", "line 2: the value in column 1 is missing");
  expect_input_error("nan nan\n1 2\n", "line 1: 'nan' in column 1 is not a finite number");
  expect_input_error("1 2\n3 1e999\n", "line 2: '1e999' in column 2 is not a finite number");
  expect_input_error("1,x,3\n4,5,6\n", "line 1: 'x' in column 2 is not a number");
  expect_input_error("x,2,3\n4,5,6\n", "line 1: 'x' in column 1 is not a number");
  expect_input_error("v\nabout 1.5\n4\n", "line 2: 'about 1.5'");
  expect_input_error("1.2.3\n4\n", "line 1: '1.2.3'");
  expect_input_error("1,2\n\n3,4,5\n", "line 3: expected 2 values in the row, found 3");
  expect_input_error("1,2\n3", "truncated");
  expect_input_error("1,234\t5\n6\t7\n", "line 1: '1,234' in column 1 is ambiguous");
  expect_input_error("1.234;5,5\n6;7\n", "line 1: '1.234' in column 1 is ambiguous");
  expect_input_error("1,2\n\"3,4\n", "line 2: unterminated quoted field");
  expect_input_error("ann,1,2\nbob,3,5\nTotal:,4,7\n", "line 3: row 'Total:' may be data or a summary");
  expect_input_error("ann,1,2\n#7,3,5\n", "line 2: '#7' may be a name or a comment");
  expect_input_error("only,text\n", "no column of numbers");
}

TEST_F(ReadDelimited, PreservesRowOrderAndLineNumbersAcrossChunksAndThreads) {
  constexpr Index row_count = 200'000;
  std::string text = "a,b\n";
  test::Values expected;
  for (Index row = 0; row < row_count; ++row) {
    text += fmt::format("{},{}.5\n{}", -row, row, row == 90'000 ? "\n# note\n" : "");
    expected.insert(expected.end(), {-1.0 * row, row + 0.5});
  }
  for (const int thread_count : {1, 3}) {
    const linalg::ThreadLimit thread_limit(thread_count);
    expect_array(text, {row_count, 2}, expected);
    expect_input_error(std::string(text).append("1,x\n").append(text), "line 200004: 'x'");
  }
}

}  // namespace
}  // namespace ridable

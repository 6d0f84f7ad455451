// The SDPA sparse format (Fujisawa, Kojima and Nakata), for programs with a unit diagonal.
#include <ridable/framework/io/graph.hpp>
#include <ridable/framework/io/graph_edges.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/row_reader.hpp>
#include <ridable/framework/io/string_utils.hpp>

#include <algorithm>
#include <cmath>

namespace ridable::io {
namespace {

struct SdpaBlock {
  Index offset;
  Index size;
  bool is_diagonal;
};

/// The constraint tr(F X) = right_hand_side, with the count of nonzero entries of F and the last such entry.
struct SdpaConstraint {
  double right_hand_side;
  Index entry_count = 0;
  Index row = 0;
  Index column = 0;
  double value = 0;
  Index line_number = 0;
};

struct SdpaEntry {
  Index matrix_index;
  Index row;
  Index column;
  double value;
};

/// Appends the numbers of the current row, ignoring a trailing comment such as "= mDIM".
void append_sdpa_numbers(const RowReader& reader, std::size_t expected_count, std::vector<double>& numbers) {
  constexpr std::string_view delimiters = " \t\r\n,{}()";
  std::string_view remaining_text = reader.text().substr(0, reader.text().find('='));
  while (!(remaining_text = trim(remaining_text, delimiters)).empty()) {
    const std::string_view token = remaining_text.substr(0, remaining_text.find_first_of(delimiters));
    remaining_text.remove_prefix(token.size());
    const auto number = parse_real(token);
    if (!number && numbers.size() == expected_count) return;
    if (!number || !std::isfinite(*number)) {
      reader.throw_parse_error("{} is not a finite number", quote_for_message(token));
    }
    numbers.push_back(*number);
  }
}

/// Reads `expected_count` numbers of the header, which may span several lines.
std::vector<double> read_number_list(RowReader& reader, std::size_t expected_count, std::string_view description) {
  std::vector<double> numbers;
  while (numbers.size() < expected_count) {
    if (!reader.read_row()) reader.throw_parse_error("the file is truncated in {}", description);
    append_sdpa_numbers(reader, expected_count, numbers);
  }
  if (numbers.size() > expected_count) {
    reader.throw_parse_error("expected {} value{} for {}, found {}", expected_count, expected_count == 1 ? "" : "s",
                             description, numbers.size());
  }
  return numbers;
}

Index convert_to_integer(const RowReader& reader, double number, Index min_value, Index max_value,
                         std::string_view description) {
  if (number != std::floor(number) || number < static_cast<double>(min_value) ||
      number > static_cast<double>(max_value)) {
    reader.throw_parse_error("{} must be an integer in [{}, {}], got {}", description, min_value, max_value, number);
  }
  return static_cast<Index>(number);
}

constexpr Index max_sdpa_count = std::numeric_limits<SparseIndex>::max() - 1;

Index read_sdpa_count(RowReader& reader, std::string_view description) {
  return convert_to_integer(reader, read_number_list(reader, 1, description)[0], 1, max_sdpa_count, description);
}

std::vector<SdpaBlock> read_sdpa_blocks(RowReader& reader) {
  std::vector<SdpaBlock> blocks;
  Index offset = 0;
  const Index block_count = read_sdpa_count(reader, "the number of blocks");
  for (const double size : read_number_list(reader, block_count, "the block sizes")) {
    blocks.push_back(
        {offset, convert_to_integer(reader, std::abs(size), 1, max_sdpa_count, "the block size"), size < 0});
    offset += blocks.back().size;
  }
  return blocks;
}

/// Reads the current row as "matrix block row column value".
SdpaEntry read_sdpa_entry(const RowReader& reader, const std::vector<SdpaBlock>& blocks, Index constraint_count,
                          std::vector<double>& numbers) {
  numbers.clear();
  append_sdpa_numbers(reader, 5, numbers);
  if (numbers.size() != 5) reader.throw_parse_error("expected 5 values in the row, found {}", numbers.size());
  const Index matrix_index = convert_to_integer(reader, numbers[0], 0, constraint_count, "the matrix index");
  const SdpaBlock& block = blocks[convert_to_integer(reader, numbers[1], 1, std::ssize(blocks), "the block index") - 1];
  const Index row = convert_to_integer(reader, numbers[2], 1, block.size, "the row index");
  const Index column = convert_to_integer(reader, numbers[3], 1, block.size, "the column index");
  if (block.is_diagonal && row != column) {
    reader.throw_parse_error("off-diagonal entry ({}, {}) in a diagonal block", row, column);
  }
  return {matrix_index, block.offset + row - 1, block.offset + column - 1, numbers[4]};
}

void require_unit_diagonal(const std::vector<SdpaConstraint>& constraints, Index n, const std::string& file_name) {
  // Sized by the constraint count, which bounds the number of constrained rows, because `n` is not validated yet.
  std::vector<bool> is_constrained(constraints.size() + 1);
  for (Index k = 0; k < std::ssize(constraints); ++k) {
    const auto& [right_hand_side, entry_count, row, column, value, line_number] = constraints[k];
    require(entry_count > 0, "{}: constraint {} has no entries; the file may be truncated", file_name, k + 1);
    require(entry_count == 1 && row == column && are_nearly_equal(value, right_hand_side),
            "{}, line {}: constraint {} is not of the form X_ii = 1; only programs with a unit "
            "diagonal and no other constraint are supported",
            file_name, line_number, k + 1);
    if (row < std::ssize(is_constrained)) is_constrained[row] = true;
  }
  const Index unconstrained_row = std::ranges::find(is_constrained, false) - is_constrained.begin();
  require(unconstrained_row >= n, "{}: no constraint sets X_ii = 1 for i = {}", file_name, unconstrained_row + 1);
}

}  // namespace

bool is_sdpa(const std::filesystem::path& path) {
  return is_one_of(to_lower((path.extension() == ".gz" ? path.stem() : path).extension().string()),
                   {".dat-s", ".sdpa"});
}

SparseMatrix read_sdpa(const Input& input) {
  InputFile file(input);
  RowReader reader(file, {.comment_characters = "\"*#%"});
  const Index constraint_count = read_sdpa_count(reader, "the number of constraints");
  const std::vector<SdpaBlock> blocks = read_sdpa_blocks(reader);
  std::vector<SdpaConstraint> constraints;
  for (const double right_hand_side : read_number_list(reader, constraint_count, "the right-hand sides")) {
    constraints.push_back({right_hand_side});
  }

  Edges cost_entries;
  std::vector<Index> line_numbers;
  for (std::vector<double> numbers; reader.read_row();) {
    const auto [matrix_index, row, column, value] = read_sdpa_entry(reader, blocks, constraint_count, numbers);
    if (matrix_index == 0) {
      cost_entries.add(row, column, value);
      line_numbers.push_back(reader.line_number());
    } else if (value != 0) {
      SdpaConstraint& constraint = constraints[matrix_index - 1];
      constraint = {constraint.right_hand_side, constraint.entry_count + 1, row, column, value, reader.line_number()};
    }
  }
  const Index n = blocks.back().offset + blocks.back().size;
  require_unit_diagonal(constraints, n, file.name());
  return build_symmetric_matrix(n, cost_entries, [&](Index previous_index, Index duplicate_index) {
    throw_input_error("{}, line {}: duplicate entry is {}, but {} on line {}", file.name(),
                      line_numbers[duplicate_index], cost_entries.weights[duplicate_index],
                      cost_entries.weights[previous_index], line_numbers[previous_index]);
  });
}

}  // namespace ridable::io

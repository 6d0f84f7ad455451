// The Matrix Market exchange format (Boisvert, Pozo and Remington 1996).
#include <ridable/framework/io/chunked_reader.hpp>
#include <ridable/framework/io/formats.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>

namespace ridable::io {
namespace {

enum class MatrixMarketSymmetry { general, symmetric, skew_symmetric, hermitian };

struct MatrixMarketHeader {
  bool is_sparse = false;
  bool is_pattern = false;
  Field field = Field::real;
  MatrixMarketSymmetry symmetry = MatrixMarketSymmetry::general;
  Index row_count = 0;
  Index column_count = 0;
  Index entry_count = 0;

  /// Returns A(j, i) for `value` = A(i, j).
  Complex compute_transposed_entry(Complex value) const {
    if (symmetry == MatrixMarketSymmetry::skew_symmetric) return Complex() - value;
    return symmetry == MatrixMarketSymmetry::hermitian ? std::conj(value) : value;
  }

  /// The first row of `column` that is stored in the array format.
  Index get_first_stored_row(Index column) const {
    if (symmetry == MatrixMarketSymmetry::general) return 0;
    return symmetry == MatrixMarketSymmetry::skew_symmetric ? column + 1 : column;
  }
};

bool starts_with_banner(std::string_view text) {
  return to_lower(trim(text, "\xef\xbb\xbf% \t\r\n")).starts_with("matrixmarket");
}

MatrixMarketHeader read_banner(InputFile& file) {
  RowReader banner(file, {.comment_characters = ""});
  if (!banner.read_row() || !starts_with_banner(banner.text()) || banner.size() < 5) {
    banner.throw_parse_error("expected a banner such as '%%MatrixMarket matrix coordinate real general'");
  }
  const auto parse_keyword = [&](Index column, std::initializer_list<std::string_view> allowed_keywords) {
    std::string keyword = to_lower(banner.cells()[column]);
    if (is_one_of(keyword, allowed_keywords)) return keyword;
    banner.throw_parse_error("invalid banner keyword {}, expected one of: {}", quote_for_message(keyword),
                             fmt::join(std::span(allowed_keywords), ", "));
  };
  parse_keyword(1, {"matrix"});
  MatrixMarketHeader header{.is_sparse = parse_keyword(2, {"coordinate", "array"}) == "coordinate"};
  const auto value_type = parse_keyword(3, {"real", "double", "integer", "unsigned-integer", "complex", "pattern"});
  header.is_pattern = value_type == "pattern";
  if (header.is_pattern && !header.is_sparse)
    banner.throw_parse_error("field 'pattern' requires format 'coordinate', got 'array'");
  if (value_type == "complex") header.field = Field::complex;
  const auto symmetry = parse_keyword(4, {"general", "symmetric", "skew-symmetric", "hermitian"});
  if (symmetry == "symmetric") header.symmetry = MatrixMarketSymmetry::symmetric;
  if (symmetry == "skew-symmetric") header.symmetry = MatrixMarketSymmetry::skew_symmetric;
  if (symmetry == "hermitian") header.symmetry = MatrixMarketSymmetry::hermitian;
  return header;
}

void read_size_line(RowReader& reader, MatrixMarketHeader& header) {
  if (!reader.read_row()) reader.throw_parse_error("the file is truncated before the size line");
  reader.require_cell_count(header.is_sparse ? 3 : 2);
  const auto parse_size = [&](Index column, Index min_size) {
    constexpr Index max_size = std::numeric_limits<SparseIndex>::max() - 1;
    const Index value = reader.get_integer(column);
    if (value >= min_size && value <= max_size) return value;
    reader.throw_parse_error("size must be in [{}, {}], got {}", min_size, max_size, value);
  };
  const Index row_count = header.row_count = parse_size(0, 1);
  const Index column_count = header.column_count = parse_size(1, 1);
  const bool is_general = header.symmetry == MatrixMarketSymmetry::general;
  if (!is_general && row_count != column_count) {
    reader.throw_parse_error("a {} x {} matrix is not square, so its symmetry must be 'general'", row_count,
                             column_count);
  }
  if (header.is_sparse) {
    header.entry_count = parse_size(2, 0);
    // The coordinate list and the CSR matrix are in memory at the same time.
    const Index bytes_per_entry = (is_general ? 1 : 2) * (16 + 16 * get_scalar_width(header.field));
    check_sparse_memory_limit(std::max(row_count, column_count), bytes_per_entry * header.entry_count,
                              fmt::format("{}: a sparse {} x {} matrix with {} entries", reader.format_location(),
                                          row_count, column_count, header.entry_count));
  } else {
    check_array_memory_limit({row_count, column_count}, header.field, reader.format_location());
    const Index triangle_order = row_count - header.get_first_stored_row(0);
    header.entry_count = is_general ? row_count * column_count : triangle_order * (triangle_order + 1) / 2;
  }
}

/// Parses the next row into `indices`, followed by `numbers`.
void read_matrix_market_entry(RowReader& reader, std::span<Index> indices, Span numbers) {
  if (reader.try_read_numeric_row(indices, numbers)) return;
  reader.read_row();
  reader.require_cell_count(std::ssize(indices) + std::ssize(numbers));
  Index column = 0;
  for (Index& index : indices) index = reader.get_integer(column++);
  for (double& number : numbers) number = reader.get_real(column++);
}

Array read_array_format(const ChunkedReader& chunked_reader, const MatrixMarketHeader& header) {
  Array array({header.row_count, header.column_count}, header.field);
  const Index component_count = get_scalar_width(header.field);
  const auto store_entry = [&, out = array.values()](Index row, Index column, Complex value) {
    const Index offset = (row * header.column_count + column) * component_count;
    out[offset] = value.real();
    if (component_count == 2) out[offset + 1] = value.imag();
  };
  if (header.symmetry == MatrixMarketSymmetry::skew_symmetric) {
    for (Index k = 0; k < header.row_count; ++k) store_entry(k, k, 0);
  }
  const bool is_general = header.symmetry == MatrixMarketSymmetry::general;
  chunked_reader.read_chunks([&](RowReader& reader, linalg::Range entry_range) {
    Index column = is_general ? entry_range.begin / header.row_count : 0;
    Index row = header.get_first_stored_row(0) + entry_range.begin - column * header.row_count;
    std::array<double, 2> components{};
    for (Index k = entry_range.begin; k < entry_range.end; ++k, ++row) {
      while (row >= header.row_count) row += header.get_first_stored_row(++column) - header.row_count;
      read_matrix_market_entry(reader, {}, Span(components).first(component_count));
      const Complex value(components[0], components[1]);
      // NOLINTNEXTLINE(*-suspicious-call-argument): the transposed position
      if (!is_general) store_entry(column, row, header.compute_transposed_entry(value));
      store_entry(row, column, value);
    }
  });
  return array;
}

/// Appends the triangle that a symmetric, skew-symmetric or Hermitian file omits.
void add_transposed_entries(SparseEntries& entries, const ChunkedReader& chunked_reader,
                            const MatrixMarketHeader& header) {
  std::optional<bool> is_lower_triangle;
  for (Index k = 0; k < header.entry_count; ++k) {
    const Index row = entries.rows[k];
    const Index column = entries.columns[k];
    const Complex value =
        header.field == Field::real ? entries.values[k] : Complex(entries.values[2 * k], entries.values[2 * k + 1]);
    if (row == column) continue;
    if (!is_lower_triangle) is_lower_triangle = row > column;
    if (*is_lower_triangle != (row > column)) {
      chunked_reader.seek_row(k).throw_parse_error(
          "entries lie on both sides of the diagonal: list only one triangle, or set the symmetry to 'general'");
    }
    // NOLINTNEXTLINE(*-suspicious-call-argument): the transposed position
    entries.add(column, row, header.compute_transposed_entry(value));
  }
}

[[noreturn]] void throw_duplicate_position(const ChunkedReader& chunked_reader) {
  std::map<std::pair<Index, Index>, Index> line_by_position;
  for (RowReader row = chunked_reader.seek_row(0);; row.read_row()) {
    const auto [entry, is_new] =
        line_by_position.try_emplace({row.get_integer(0), row.get_integer(1)}, row.line_number());
    if (!is_new) row.throw_parse_error("duplicate of the entry on line {}", entry->second);
  }
}

SparseMatrix read_coordinate_format(const ChunkedReader& chunked_reader, const MatrixMarketHeader& header,
                                    bool rejects_duplicates) {
  const Index component_count = get_scalar_width(header.field);
  const bool is_general = header.symmetry == MatrixMarketSymmetry::general;
  SparseEntries entries{.field = header.field};
  const auto reserve_and_resize = [&](auto& buffer, Index size) {
    buffer.reserve(is_general ? size : 2 * size);
    buffer.resize(size);
  };
  reserve_and_resize(entries.rows, header.entry_count);
  reserve_and_resize(entries.columns, header.entry_count);
  reserve_and_resize(entries.values, header.entry_count * component_count);

  chunked_reader.read_chunks([&](RowReader& reader, linalg::Range range) {
    std::array<Index, 2> position{};
    for (Index k = range.begin; k < range.end; ++k) {
      if (header.is_pattern) entries.values[k] = 1;
      read_matrix_market_entry(
          reader, position, Span(entries.values).subspan(k * component_count, header.is_pattern ? 0 : component_count));
      const auto [row, column] = position;
      if (row < 1 || row > header.row_count || column < 1 || column > header.column_count) {
        reader.throw_parse_error("entry ({}, {}) is out of range for a {} x {} matrix with one-based indices", row,
                                 column, header.row_count, header.column_count);
      }
      entries.rows[k] = static_cast<SparseIndex>(row - 1);
      entries.columns[k] = static_cast<SparseIndex>(column - 1);
    }
  });
  if (!is_general) add_transposed_entries(entries, chunked_reader, header);
  const Index listed_count = std::ssize(entries.rows);
  SparseMatrix matrix(header.row_count, header.column_count, std::move(entries));
  if (rejects_duplicates && matrix.nonzero_count() < listed_count) throw_duplicate_position(chunked_reader);
  return matrix;
}

}  // namespace

bool is_matrix_market(const InputFile& file) {
  return starts_with_banner(file.prefix()) || to_lower(file.name()).ends_with(".mtx");
}

AnyMatrix read_matrix_market(InputFile& file, bool rejects_duplicates) {
  MatrixMarketHeader header = read_banner(file);
  RowReader reader(file, {});
  read_size_line(reader, header);
  const ChunkedReader chunked_reader(reader);
  const Index entry_count = chunked_reader.row_count();
  if (entry_count > header.entry_count) {
    chunked_reader.seek_row(header.entry_count)
        .throw_parse_error("found more entries than the {} declared on line {}", header.entry_count,
                           reader.line_number());
  }
  if (entry_count < header.entry_count) {
    const RowReader last_row = entry_count == 0 ? reader : chunked_reader.seek_row(entry_count - 1);
    last_row.throw_parse_error("the file is truncated after {} of its {} entries", entry_count, header.entry_count);
  }
  if (header.is_sparse) return read_coordinate_format(chunked_reader, header, rejects_duplicates);
  return read_array_format(chunked_reader, header);
}

void write_matrix_market(OutputFile& file, const Array& array) {
  const Index row_count = array.rows();
  const Index column_count = array.columns();
  const Index component_count = get_scalar_width(array.field());
  file.write(fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n", component_count == 1 ? "real" : "complex",
                         row_count, column_count));
  file.write_items(array.size(), [&](linalg::Range entry_range, std::string& text) {
    // Gathering the column-major values in a separate loop lets the cache misses overlap.
    Vector values(entry_range.size() * component_count);
    for (Index k = 0; k < entry_range.size(); ++k) {
      const Index entry_index = entry_range.begin + k;
      const Index offset = entry_index % row_count * column_count + entry_index / row_count;
      for (Index component = 0; component < component_count; ++component) {
        values[k * component_count + component] = array.values()[offset * component_count + component];
      }
    }
    for (Index k = 0; k < std::ssize(values); ++k) {
      append_number(text, values[k]);
      text += component_count == 2 && k % 2 == 0 ? ' ' : '\n';
    }
  });
}

}  // namespace ridable::io

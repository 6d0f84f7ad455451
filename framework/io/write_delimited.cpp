#include <ridable/framework/io/formats.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>

#include <cmath>

namespace ridable::io {
namespace {

/// Whether a spreadsheet would evaluate `cell` as a formula, or unescape_formula() would remove its leading apostrophe.
bool is_formula(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of('\''), cell.size()));
  const bool is_number = parse_real(cell) && is_digit(cell.back()) && !contains_any(cell, "dD");
  return !is_number && contains_any(trim(cell).substr(0, 1), "=+-@");
}

void append_real(std::string& text, double value, bool needs_decimal_point) {
  const std::size_t number_begin = text.size();
  append_number(text, value);
  if (needs_decimal_point && parse_integer(std::string_view(text).substr(number_begin))) text += ".0";
}

/// Uses NumPy's text format: (1+2j).
void append_complex(std::string& text, double real, double imaginary) {
  text += '(';
  append_number(text, real);
  if (!std::signbit(imaginary)) text += '+';
  append_number(text, imaginary);
  text += "j)";
}

}  // namespace

std::string_view unescape_formula(std::string_view cell) {
  return cell.starts_with('\'') && is_formula(cell) ? cell.substr(1) : cell;
}

void append_cell(std::string& text, std::string_view cell) {
  const bool needs_quotes = cell.empty() || contains_any(cell, ",; \t\r\n\"#%");
  if (needs_quotes) text += '"';
  if (is_formula(cell)) text += '\'';
  for (const char c : cell) text.append(c == '"' ? 2 : 1, c);
  if (needs_quotes) text += '"';
}

void write_delimited(OutputFile& file, const Array& array, char separator, std::span<const std::string> row_names) {
  const ConstSpan values = array.values();
  const Index column_count = array.columns();
  file.write_items(array.size(), [&](linalg::Range entry_range, std::string& text) {
    Index column = entry_range.begin % column_count;
    for (Index k = entry_range.begin; k < entry_range.end; ++k) {
      if (column == 0 && !row_names.empty()) {
        append_cell(text, row_names[k / column_count]);
        text += separator;
      }
      if (array.field() == Field::complex) {
        append_complex(text, values[2 * k], values[2 * k + 1]);
      } else {
        // Appends ".0" to a first entry that could be parsed as a header or row label, and to -0 to preserve its sign.
        const bool may_be_label = k == 0 && (column_count > 1 || values[k] == 0);
        append_real(text, values[k], may_be_label || (values[k] == 0 && std::signbit(values[k])));
      }
      if (++column == column_count) column = 0;
      text += column == 0 ? '\n' : separator;
    }
  });
}

}  // namespace ridable::io

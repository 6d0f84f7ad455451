// NumPy's .npy format, versions 1 to 3: a header with a Python dictionary literal, followed by the raw array data.
#include <ridable/framework/io/formats.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/linalg/workers.hpp>

#include <atomic>
#include <bit>
#include <cstring>

namespace ridable::io {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t max_npy_axis_count = 64;  // as in NumPy
constexpr char native_byte_order = std::endian::native == std::endian::little ? '<' : '>';

template <class Number>
void convert_to_double(const char* bytes, Span out) {
  for (double& value : out) {
    Number number;
    std::memcpy(static_cast<void*>(&number), bytes, sizeof number);
    value = static_cast<double>(number);
    bytes += sizeof number;
  }
}

void convert_booleans(const char* bytes, Span out) {
  for (double& value : out) value = *bytes++ != 0 ? 1 : 0;
}

struct NpyScalarType {
  char kind;
  Index byte_count;  ///< per scalar; a complex entry has two scalars
  void (*convert_to_double)(const char* bytes, Span out);
};

template <class Number>
constexpr NpyScalarType make_npy_scalar_type(char kind) {
  return {kind, sizeof(Number), convert_to_double<Number>};
}

constexpr std::array npy_scalar_types{
    NpyScalarType{'b', 1, convert_booleans},  make_npy_scalar_type<std::int8_t>('i'),
    make_npy_scalar_type<std::int16_t>('i'),  make_npy_scalar_type<std::int32_t>('i'),
    make_npy_scalar_type<std::int64_t>('i'),  make_npy_scalar_type<std::uint8_t>('u'),
    make_npy_scalar_type<std::uint16_t>('u'), make_npy_scalar_type<std::uint32_t>('u'),
    make_npy_scalar_type<std::uint64_t>('u'), make_npy_scalar_type<Eigen::half>('f'),
    make_npy_scalar_type<float>('f'),         make_npy_scalar_type<double>('f'),
    make_npy_scalar_type<long double>('f')};

struct NpyHeader {
  Shape shape;
  Field field = Field::real;
  NpyScalarType scalar_type{};
  bool is_byte_swapped = false;
  bool is_fortran_order = false;
  Index data_offset = 0;  ///< in bytes
};

/// A pipe has no `offset`, and is read in order.
void read_exactly(InputFile& file, std::span<char> bytes, std::optional<Index> offset = {}) {
  const Index bytes_read = offset && file.size() ? file.read_at(*offset, bytes) : file.read(bytes);
  require(bytes_read == std::ssize(bytes), "{} is truncated: expected {} more bytes, got {}", file.name(), bytes.size(),
          bytes_read);
}

/// Returns the dictionary, and the offset of its end.
std::pair<std::string, Index> read_npy_dictionary(InputFile& file) {
  std::array<char, 8> preamble{};
  read_exactly(file, preamble);
  const int version = static_cast<unsigned char>(preamble[npy_magic.size()]);
  require(version >= 1 && version <= 3, "{}: .npy version must be 1, 2 or 3, got {}", file.name(), version);
  std::array<char, 4> length_bytes{};
  read_exactly(file, std::span(length_bytes).first(version == 1 ? 2 : 4));
  std::size_t length = 0;
  for (int k = 3; k >= 0; --k) length = 256 * length + static_cast<unsigned char>(length_bytes[k]);
  require(length <= 1 << 20, "{}: .npy header length must be <= 2^20 bytes, got {}", file.name(), length);
  std::string dictionary(length, ' ');
  read_exactly(file, dictionary);
  std::ranges::replace(dictionary, '"', '\'');
  std::erase(dictionary, ' ');
  return {dictionary, (version == 1 ? 10 : 12) + length};
}

NpyHeader read_npy_header(InputFile& file) {
  const auto [dictionary, data_offset] = read_npy_dictionary(file);
  const auto extract_value = [&](std::string_view prefix, std::string_view terminators) {
    const std::size_t prefix_position = dictionary.find(prefix);
    require(prefix_position != std::string::npos, "{} has a malformed header: missing {}", file.name(), prefix);
    const std::string_view remaining_text = std::string_view(dictionary).substr(prefix_position + prefix.size());
    return remaining_text.substr(0, remaining_text.find_first_of(terminators));
  };
  require(!dictionary.contains("'descr':["), "{} has a structured dtype, expected a numeric dtype", file.name());
  const std::string_view dtype = extract_value("'descr':'", "'");
  const std::string_view type_name = trim(dtype, "<>|=");
  const std::string_view fortran_order_text = extract_value("'fortran_order':", ",}");
  require(is_one_of(fortran_order_text, {"True", "False"}),
          "{} has a malformed header: fortran_order must be True or False, got {}", file.name(),
          quote_for_message(fortran_order_text));
  NpyHeader header{.shape = {},
                   .field = type_name.starts_with('c') ? Field::complex : Field::real,
                   .is_byte_swapped = dtype.starts_with(native_byte_order == '<' ? '>' : '<'),
                   .is_fortran_order = fortran_order_text == "True",
                   .data_offset = data_offset};

  const auto* matching_type = std::ranges::find_if(npy_scalar_types, [&](const NpyScalarType& candidate) {
    if (header.field == Field::real) return type_name == fmt::format("{}{}", candidate.kind, candidate.byte_count);
    return candidate.kind == 'f' && type_name == fmt::format("c{}", 2 * candidate.byte_count);
  });
  require(matching_type != std::end(npy_scalar_types), "{} has dtype {}, expected a numeric dtype", file.name(),
          quote_for_message(dtype));
  header.scalar_type = *matching_type;

  for (std::string_view axes = extract_value("'shape':(", ")"); !axes.empty();) {
    const std::string_view axis = axes.substr(0, axes.find(','));
    const Index length = parse_integer(trim(axis, "L")).value_or(-1);  // Python 2 wrote 3L
    require(length >= 0, "{} has an axis of length {}, expected a positive integer", file.name(),
            quote_for_message(axis));
    require(length > 0, "{} contains an empty array", file.name());
    require(header.shape.size() < max_npy_axis_count, "{} has more than {} axes", file.name(), max_npy_axis_count);
    header.shape.push_back(length);
    axes.remove_prefix(std::min(axis.size() + 1, axes.size()));
  }
  return header;
}

/// Reads `out.size()` scalars from the one at `index`. `bytes` is the conversion buffer, unused for native doubles.
void read_npy_values(InputFile& file, const NpyHeader& header, Index index, Buffer<char>& bytes, Span out) {
  const Index item_size = header.scalar_type.byte_count;
  const Index offset = header.data_offset + index * item_size;
  if (header.scalar_type.kind == 'f' && item_size == sizeof(double) && !header.is_byte_swapped) {
    return read_exactly(file, {reinterpret_cast<char*>(out.data()), out.size_bytes()}, offset);
  }
  bytes.resize(out.size() * item_size);
  read_exactly(file, bytes, offset);
  if (header.is_byte_swapped) {
    for (auto item = bytes.begin(); item != bytes.end(); item += item_size) std::reverse(item, item + item_size);
  }
  header.scalar_type.convert_to_double(bytes.data(), out);
}

/// Writes the integers of a batch that were rounded in `numbers` to their cells in `text`. `offset` locates the batch.
void record_large_integers(const NpyHeader& header, const Buffer<char>& bytes, ConstSpan numbers, Index offset,
                           Index row_count, TableText& text) {
  if (header.scalar_type.kind == 'f' || header.shape.size() != 2) return;
  for (Index k = 0; k < std::ssize(numbers); ++k) {
    if (std::abs(numbers[k]) < 2 / epsilon) continue;
    const Index length = header.shape[header.is_fortran_order ? 0 : 1];
    const Index major = (offset + k) / length;
    const Index minor = (offset + k) % length;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[k * sizeof bits], sizeof bits);
    std::vector<std::string>& cells = text.columns[header.is_fortran_order ? major : minor];
    cells.resize(row_count);
    cells[header.is_fortran_order ? minor : major] =
        numbers[k] < 0 ? std::to_string(static_cast<std::int64_t>(bits)) : std::to_string(bits);
  }
}

/// Converts a flat Fortran-order `offset` to a multi-index.
Shape unravel_index(Index offset, const Shape& shape) {
  Shape index = shape;
  for (Index& length : index) length = std::exchange(offset, offset / length) % length;
  return index;
}

/// Copies the Fortran-order `numbers` into the row-major `array`, starting at the multi-index `index`.
void scatter_entries(ConstSpan numbers, Shape index, Array& array) {
  const Shape& shape = array.shape();
  const Index component_count = get_scalar_width(array.field());
  const Span out = array.values();
  for (auto number = numbers.begin(); number != numbers.end();) {
    Index offset = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + index[axis];
    for (Index component = 0; component < component_count; ++component)
      out[offset * component_count + component] = *number++;
    for (std::size_t axis = 0; axis < shape.size() && ++index[axis] == shape[axis]; ++axis) index[axis] = 0;
  }
}

/// Reads the scalars in `range` of `array`, counted in the file's order. `array` has `rows` of the file's `row_count`.
/// Returns whether all are finite.
bool read_npy_range(InputFile& file, const NpyHeader& header, linalg::Range rows, Index row_count, linalg::Range range,
                    Array& array, TableText* id_text) {
  constexpr Index batch_size = 1 << 15;  // small enough to stay in cache for the finiteness check
  const Index width = get_scalar_width(header.field);
  // In Fortran order, a part of the rows is one segment of each column.
  const bool has_segments = header.is_fortran_order && rows.size() < row_count;
  const Index row_length = has_segments ? width : array.columns() * width;
  const Index segment_length = rows.size() * row_length;
  bool is_all_finite = true;
  Buffer<char> bytes;
  Vector reorder_buffer(header.is_fortran_order ? batch_size : 0);
  for (Index begin = range.begin; begin < range.end;) {
    const Span destination = header.is_fortran_order ? Span(reorder_buffer) : array.values().subspan(begin);
    const Span numbers =
        destination.first(std::min({batch_size, range.end - begin, segment_length - begin % segment_length}));
    const Index index = (begin / segment_length * row_count + rows.begin) * row_length + begin % segment_length;
    read_npy_values(file, header, index, bytes, numbers);
    is_all_finite &= linalg::all_finite(numbers);
    if (id_text != nullptr) record_large_integers(header, bytes, numbers, begin, row_count, *id_text);
    if (header.is_fortran_order) scatter_entries(numbers, unravel_index(begin / width, array.shape()), array);
    begin += std::ssize(numbers);
  }
  return is_all_finite;
}

}  // namespace

bool is_npy(std::string_view file_prefix) { return file_prefix.starts_with(npy_magic); }

Array read_npy(InputFile& file, TableText* id_text) {
  Array array = read_npy_rows(file, [](Index row_count) { return linalg::Range{0, row_count}; }, id_text);
  if (id_text == nullptr) return array;
  for (auto& [column, cells] : id_text->columns) {
    for (Index row = 0; row < array.rows(); ++row) {
      if (cells[row].empty()) cells[row] = fmt::format("{:.0f}", array.matrix()(row, column));
    }
  }
  return array;
}

Array read_npy_rows(InputFile& file, FunctionRef<linalg::Range(Index)> select_rows, TableText* id_text) {
  const NpyHeader header = read_npy_header(file);
  const Index row_count = header.shape.empty() ? 1 : header.shape[0];
  const linalg::Range rows = select_rows(row_count);
  Shape shape = header.shape;
  if (!shape.empty()) shape[0] = rows.size();
  check_array_memory_limit(shape, header.field, file.name());
  Array array(shape, header.field);
  const Index value_count = std::ssize(array.values());
  const Index row_size = value_count / rows.size() * header.scalar_type.byte_count;
  require(!file.size() || row_count <= *file.size() / row_size, "{} is truncated: it is too short for a {} array",
          file.name(), format_shape(header.shape));

  constexpr Index min_values_per_thread = 1 << 19;  // about 1 ms, the time to start the threads
  const Index max_worker_count = file.size() && id_text == nullptr ? linalg::get_thread_count() : 1;
  const auto worker_count =
      static_cast<int>(std::clamp<Index>(value_count / min_values_per_thread, 1, max_worker_count));
  std::atomic<bool> is_all_finite = true;
  linalg::run_workers(worker_count, [&](int k) {
    const linalg::Range range = linalg::partition(value_count, k, worker_count);
    if (!read_npy_range(file, header, rows, row_count, range, array, id_text)) is_all_finite = false;
  });
  if (!is_all_finite && id_text == nullptr) require_finite(array, file.name(), rows.begin);
  std::array<char, 1> trailing_byte{};
  require(file.size() ? *file.size() <= header.data_offset + row_count * row_size : file.read(trailing_byte) == 0,
          "{} has trailing data after its {} array", file.name(), format_shape(header.shape));
  return array;
}

void write_npy_header(OutputFile& file, const Shape& shape, Field field) {
  std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", native_byte_order,
                  field == Field::real ? "f8" : "c16", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // Pads the header (magic string, version, length, dictionary, newline) to a multiple of 64 bytes.
  dictionary.append(63 - (npy_magic.size() + 4 + dictionary.size()) % 64, ' ') += '\n';
  const std::size_t length = dictionary.size();
  file.write(std::string(npy_magic) +
             std::string{1, 0, static_cast<char>(length % 256), static_cast<char>(length / 256)} + dictionary);
}

}  // namespace ridable::io

#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/image.hpp>
#include <ridable/framework/io/input_file.hpp>

#include <png.h>

#include <csetjmp>
#include <cstdint>

namespace ridable::io {
namespace {

void check_image_size(Index height, Index width, std::string_view name) {
  constexpr Index max_side_length = 1'000'000;  // libpng's default limit
  require(height * width > 0 && height * width <= max_pixel_count && std::max(height, width) <= max_side_length,
          "{} has {} x {} pixels, expected 1 to {} in all, and a height and width of at most {}", name, height, width,
          max_pixel_count, max_side_length);
}

// libpng's simplified API is unsuitable: it converts 16-bit samples to linear light, and 8-bit samples to sRGB.
struct PngReader {
  InputFile file;
  std::string error_message{};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, handle_error, [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);

  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  // An error in `action` calls longjmp, so its variables must be trivially destructible.
  void call_libpng(FunctionRef<void()> action) const {
    if (info == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png)) == 0) return action();  // NOLINT(modernize-avoid-setjmp-longjmp): required by libpng
    throw_input_error("cannot read {} as a PNG image: {}", file.name(), error_message);
  }

  static void handle_error(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_message = message;
    png_longjmp(png, 1);
  }

  static void read_bytes(png_structp png, png_bytep bytes, std::size_t size) {
    try {
      if (std::cmp_equal(static_cast<InputFile*>(png_get_io_ptr(png))->read({reinterpret_cast<char*>(bytes), size}),
                         size))
        return;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): an exception must not propagate through libpng
    }
    png_error(png, "the file is truncated or unreadable");
  }
};

Array decode_image(const Input& input) {
  PngReader reader{InputFile(input)};
  png_struct* const png = reader.png;
  reader.call_libpng([&] {
    png_set_read_fn(png, &reader.file, PngReader::read_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // skips all ancillary chunks but tRNS
    png_read_info(png, reader.info);
  });
  const Index height = png_get_image_height(png, reader.info);
  const Index width = png_get_image_width(png, reader.info);
  check_image_size(height, width, input.name());
  std::vector<png_byte> rgba(8 * height * width);  // 16 bits per sample, big-endian
  reader.call_libpng([&] {
    png_set_expand_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
    const Index row_count = png_set_interlace_handling(png) * height;
    for (Index k = 0; k < row_count; ++k) png_read_row(png, &rgba[8 * width * (k % height)], nullptr);
  });
  Array image({height, width}, Field::real);
  bool has_transparency = false;
  for (Index k = 0; k < image.size(); ++k) {
    const auto get_sample = [&](int channel) {
      return 256.0 * rgba[8 * k + 2 * channel] + rgba[8 * k + 2 * channel + 1];
    };
    const double luma = 2126 * get_sample(0) + 7152 * get_sample(1) + 722 * get_sample(2);  // ITU-R BT.709
    image.values()[k] = luma * get_sample(3) / (1e4 * 0xffff * 0xffff);
    has_transparency |= get_sample(3) < 0xffff;
  }
  require(!has_transparency || !image.matrix().isZero(0),
          "{} is black wherever its alpha channel is nonzero: flatten it onto a white background", input.name());
  return image;
}

}  // namespace

Array read_image(const Input& input) {
  return input.matrix() != nullptr ? read_array(input) : input.read_once("image", [&] { return decode_image(input); });
}

std::string encode_image(const Array& image) {
  check_image_size(image.rows(), image.columns(), "the PNG output");
  const Array real_image = image.field() == Field::real ? image : Array(image.matrix<Complex>().cwiseAbs());
  const auto intensities = real_image.matrix().array();
  require(intensities.allFinite(), "cannot encode a PNG image: entries must be finite, got NaN or infinity");
  const double black_level = std::min(0.0, intensities.minCoeff());
  const double white_level = std::max(1.0, intensities.maxCoeff());
  const RowMajorMatrix<std::uint8_t> pixels =
      ((intensities - black_level) / (white_level - black_level) * 255).round().cast<std::uint8_t>();

  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.height = static_cast<png_uint_32>(image.rows());
  png.width = static_cast<png_uint_32>(image.columns());
  png.format = PNG_FORMAT_GRAY;
  png_alloc_size_t byte_count = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(byte_count, '\0');
  const bool is_encoded = png_image_write_to_memory(&png, bytes.data(), &byte_count, 0, pixels.data(), 0, nullptr) != 0;
  require(is_encoded, "cannot encode a {} array as a PNG image: {}", format_shape(image.shape()), png.message);
  bytes.resize(byte_count);
  return bytes;
}

}  // namespace ridable::io

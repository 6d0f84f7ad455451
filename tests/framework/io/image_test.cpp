#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/image.hpp>

#include "support/errors.hpp"
#include "support/temporary_directory.hpp"

#include <png.h>

#include <array>
#include <cstdio>

namespace ridable {
namespace {

using Eigen::MatrixXd;

class ImageIo : public test::TemporaryDirectoryTest {
 protected:
  /// Writes `pixels` with libpng and reads the file with io::read_image().
  template <class Pixel>
  MatrixXd write_and_read_pixels(png_uint_32 format, const std::vector<Pixel>& pixels, png_uint_32 height = 1) {
    png_image png{};
    png.version = PNG_IMAGE_VERSION;
    png.format = format;
    png.height = height;
    png.width = pixels.size() / PNG_IMAGE_PIXEL_CHANNELS(format) / height;
    EXPECT_TRUE(png_image_write_to_file(&png, get_path("a.png").c_str(), 0, pixels.data(), 0, nullptr));
    return io::read_image(get_path("a.png")).matrix();
  }

  /// Writes two equal, interlaced rows of `row_bytes` with a gAMA chunk, and reads the file with io::read_image().
  MatrixXd write_and_read_samples(std::vector<png_byte> row_bytes, png_uint_32 width, int bit_depth, int color_type,
                                  double gamma = 0.45455) {
    std::FILE* const file = std::fopen(get_path("a.png").c_str(), "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, info, width, 2, bit_depth, color_type, PNG_INTERLACE_ADAM7, 0, 0);
    png_set_gAMA(png, info, gamma);
    std::array rows{row_bytes.data(), row_bytes.data()};
    png_set_rows(png, info, rows.data());
    png_write_png(png, info, PNG_TRANSFORM_IDENTITY, nullptr);
    png_destroy_write_struct(&png, &info);
    std::fclose(file);
    return io::read_image(get_path("a.png")).matrix();
  }

  MatrixXd write_and_read_array(const Array& image) {
    io::write_array(get_path("a.png"), image);
    return io::read_image(get_path("a.png")).matrix();
  }
};

TEST_F(ImageIo, ConvertsColorTypesToGrayscale) {
  EXPECT_EQ(write_and_read_pixels<png_byte>(PNG_FORMAT_GRAY, {0, 51, 102, 255}, 2), (MatrixXd{{0, 0.2}, {0.4, 1}}));
  EXPECT_EQ(write_and_read_pixels<png_uint_16>(PNG_FORMAT_LINEAR_Y, {1, 65535}), (MatrixXd{{1.0 / 65535, 1}}));
  EXPECT_EQ(write_and_read_pixels<png_byte>(PNG_FORMAT_RGBA, {255, 255, 255, 255, 9, 99, 200, 0}), (MatrixXd{{1, 0}}));
  const MatrixXd rgb_intensities = write_and_read_pixels<png_byte>(PNG_FORMAT_RGB, {0, 255, 0, 255, 0, 0, 0, 0, 255});
  EXPECT_GT(rgb_intensities(0), rgb_intensities(1));
  EXPECT_GT(rgb_intensities(1), rgb_intensities(2));
}

TEST_F(ImageIo, GrayLevelsAreIndependentOfGammaAndBitDepth) {
  const MatrixXd expected{{0.2, 0.4}, {0.2, 0.4}};
  for (const double gamma : {0.45455, 1.0}) {
    EXPECT_EQ(write_and_read_samples({0x36}, 2, 4, PNG_COLOR_TYPE_GRAY, gamma), expected);
    EXPECT_EQ(write_and_read_samples({51, 102}, 2, 8, PNG_COLOR_TYPE_GRAY, gamma), expected);
    EXPECT_EQ(write_and_read_samples({51, 51, 102, 102}, 2, 16, PNG_COLOR_TYPE_GRAY, gamma), expected);
    EXPECT_EQ(write_and_read_samples({255, 51, 102, 255}, 2, 8, PNG_COLOR_TYPE_GA, gamma), expected);
    EXPECT_EQ(write_and_read_samples({9, 99, 200}, 1, 8, PNG_COLOR_TYPE_RGB, gamma),
              write_and_read_samples({9, 9, 99, 99, 200, 200}, 1, 16, PNG_COLOR_TYPE_RGB, gamma));
  }
}

TEST_F(ImageIo, RejectsBlackOnTransparent) {
  const auto throws_alpha_error = test::throws_input_error("alpha channel");
  EXPECT_THAT([&] { write_and_read_samples({0, 255, 255, 0}, 2, 8, PNG_COLOR_TYPE_GA); }, throws_alpha_error);
  EXPECT_THAT([&] { write_and_read_samples({0, 0, 0, 0, 0, 0, 9, 9}, 1, 16, PNG_COLOR_TYPE_RGBA); },
              throws_alpha_error);
  EXPECT_EQ(write_and_read_samples({0, 255}, 1, 8, PNG_COLOR_TYPE_GA), MatrixXd::Zero(2, 1));
}

TEST_F(ImageIo, ReportsSideLengthLimit) {
  const auto throws_limit_error = test::throws_input_error("width of at most 1000000");
  EXPECT_THAT([&] { write_and_read_samples(std::vector<png_byte>(125'001), 1'000'001, 1, PNG_COLOR_TYPE_GRAY); },
              throws_limit_error);
  EXPECT_THAT([&] { write_and_read_array(MatrixXd::Zero(1'000'001, 1)); }, throws_limit_error);
}

TEST_F(ImageIo, RescalesInsteadOfClipping) {
  EXPECT_EQ(write_and_read_array(MatrixXd{{0.2, 0.4}}), (MatrixXd{{0.2, 0.4}}));
  EXPECT_EQ(write_and_read_array(MatrixXd{{-2, 0, 8}}), (MatrixXd{{0, 0.2, 1}}));
  EXPECT_EQ(write_and_read_array(Eigen::MatrixXcd{{Complex(3, 4), Complex(0, -1)}}), (MatrixXd{{1, 0.2}}));
}

TEST_F(ImageIo, RejectsMalformedAndOversizedImages) {
  EXPECT_THAT([&] { io::read_image(write_file("b.png", "1,2,3\n4,5,6\n")); },
              test::throws_input_error("b.png as a PNG image: Not a PNG file"));
  write_and_read_array(MatrixXd::Identity(50, 50));
  EXPECT_THAT([&] { io::read_image(write_file("b.png", read_file("a.png").substr(0, 70))); },
              test::throws_input_error("b.png as a PNG image"));
  EXPECT_THAT([&] { write_and_read_pixels(PNG_FORMAT_GRAY, std::vector<png_byte>(4097 * 4096), 4097); },
              test::throws_input_error("4097 x 4096 pixels"));
}

}  // namespace
}  // namespace ridable

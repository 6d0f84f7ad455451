// The SIMD layout of an image, and the arguments of a pass over one diffraction pattern. Highway includes this file
// once per instruction set.
#if defined(RIDABLE_STRIP_LAYOUT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDABLE_STRIP_LAYOUT_INL
#undef RIDABLE_STRIP_LAYOUT_INL
#else
#define RIDABLE_STRIP_LAYOUT_INL
#endif

#include <ridable/framework/linalg/linear_map.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/phase_retrieval/fft-inl.hpp>

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

/// Stores an image as a plane of column strips, each one SIMD vector wide, so that column FFTs run in place. A
/// row-major `image` argument may end early; its missing pixels are zero.
template <class T>
struct StripLayout {
  using RealVector = PackTraits<T>::RealVector;
  static constexpr Index lane_count = PackTraits<T>::lane_count;

  Index height;
  Index width;
  Index strip_count = (width + lane_count - 1) / lane_count;
  Index pack_count = strip_count * height;

  static Pack<T> make_zero_pack() { return {RealVector{}, RealVector{}}; }
  Index get_strip_width(Index strip) const { return std::min(lane_count, width - strip * lane_count); }

  /// Calls body(lane, pixel) for each pixel of a pack. The trip count is a compile-time constant for a full pack.
  HWY_INLINE void for_each_lane(ConstSpan image, Index row, Index strip, const auto& body) const {
    const Index first_pixel = row * width + strip * lane_count;
    const Index pixel_count = std::min(get_strip_width(strip), std::ssize(image) / 2 - first_pixel);
    if (pixel_count == lane_count) {
      for (Index k = 0; k < lane_count; ++k) body(k, first_pixel + k);
    } else {
      for (Index k = 0; k < pixel_count; ++k) body(k, first_pixel + k);
    }
  }

  HWY_INLINE Pack<T> load_pack(ConstSpan image, Index row, Index strip, double factor) const {
    Pack<T> packed = make_zero_pack();
    for_each_lane(image, row, strip, [&](Index k, Index pixel) HWY_ATTR {
      packed.r[k] = static_cast<T>(factor * image[2 * pixel]);
      packed.i[k] = static_cast<T>(factor * image[2 * pixel + 1]);
    });
    return packed;
  }

  HWY_INLINE void accumulate_pack(Span image, Index row, Index strip, double factor, Pack<T> packed) const {
    for_each_lane(image, row, strip, [&](Index k, Index pixel) HWY_ATTR {
      image[2 * pixel] += factor * packed.r[k];
      image[2 * pixel + 1] += factor * packed.i[k];
    });
  }

  /// Calls visit(row, strip) in tile order, which is cache-friendly for both this layout and a row-major image.
  void for_each_pack_in_rows(Range rows, const auto& visit) const {
    for (Index first_row = rows.begin; first_row < rows.end; first_row += lane_count) {
      for (Index strip = 0; strip < strip_count; ++strip) {
        for (Index row = first_row; row < std::min(first_row + lane_count, rows.end); ++row) visit(row, strip);
      }
    }
  }

  void for_each_pack(const auto& visit) const {
    parallel_for(height, 2 * width, [&](Range rows) HWY_ATTR { for_each_pack_in_rows(rows, visit); });
  }

  void pack_image(ConstSpan image, double factor, Pack<T>* plane) const {
    for_each_pack([&](Index row, Index strip)
                      HWY_ATTR { plane[strip * height + row] = load_pack(image, row, strip, factor); });
  }

  /// Copies `rows`, at most `lane_count` of them, to the lanes of the `width` packs of `band`.
  void gather_band(const Pack<T>* plane, Range rows, Pack<T>* band) const {
    for (Index strip = 0; strip < strip_count; ++strip) {
      // The number of strips exceeds the number of streams that the hardware prefetcher tracks.
      const Pack<T>* const prefetch_address = plane + std::min(strip + 4, strip_count - 1) * height;
      for (Index row = rows.begin; row < rows.end; ++row) hwy::Prefetch(prefetch_address + row);
      transpose<T>(plane + strip * height + rows.begin, rows.size(), band + strip * lane_count, get_strip_width(strip));
    }
  }

  void scatter_band(const Pack<T>* band, Range rows, Pack<T>* plane) const {
    for (Index strip = 0; strip < strip_count; ++strip) {
      transpose<T>(band + strip * lane_count, get_strip_width(strip), plane + strip * height + rows.begin, rows.size());
    }
  }

  Range get_band_rows(Index first_row) const { return {first_row, std::min(first_row + lane_count, height)}; }

  /// Returns the number of packs that hold the pixels of one band as complex doubles.
  Index compute_band_entries_size() const { return std::is_same_v<T, float> ? 2 * width : width; }
};

/// One thread's part of LinearMap::sweep(). All planes are scaled to O(1), to avoid float overflow and underflow.
template <class T>
struct PatternSweep {
  const Pack<T>* input = nullptr;
  double input_scale = 0;  ///< the factor of `input` and the mask; if 0, `input` is not read
  Pack<T>* sum = nullptr;  ///< accumulates the adjoint products; null if they are skipped
  double sum_scale = 0;    ///< the factor of `sum`: the norm of the first nonzero weights for float, 1 for double
  Pack<T>* work = nullptr;

  /// Returns the factor that converts `weights` to the scale of `sum`.
  double fit_weight_factor(ConstSpan weights) {
    if (sum_scale == 0) sum_scale = std::is_same_v<T, float> ? norm(weights) : 1;
    return sum_scale == 0 ? 0 : 1 / sum_scale;
  }
};

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

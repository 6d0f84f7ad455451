// The diffraction pattern of an image. Highway includes this file once per instruction set.
#if defined(RIDABLE_IMAGE_PATTERN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDABLE_IMAGE_PATTERN_INL
#undef RIDABLE_IMAGE_PATTERN_INL
#else
#define RIDABLE_IMAGE_PATTERN_INL
#endif

#include <ridable/problems/phase_retrieval/strip_layout-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

/// After the column FFTs, each band of rows is transformed, weighted and transformed back while it is in cache.
template <class T>
class ImagePattern {
 public:
  ImagePattern(Index height, Index width) : layout_{height, width}, column_fft_(height), row_fft_(width) {}

  const StripLayout<T>& get_layout() const { return layout_; }

  Index compute_work_size() const {
    return layout_.pack_count + layout_.width + layout_.compute_band_entries_size() +
           std::max(column_fft_.compute_work_size(), row_fft_.compute_work_size());
  }

  /// The pattern's rows of A begin at `row_offset`.
  void sweep_pattern(const Pack<T>* mask, Index row_offset, LinearMap::WeightFunction compute_weights,
                     PatternSweep<T>& sweep) const {
    const Index height = layout_.height;
    Pack<T>* const plane = sweep.work;
    Pack<T>* const band = plane + layout_.pack_count;
    auto* const entry_storage = reinterpret_cast<double*>(band + layout_.width);
    Pack<T>* const fft_work = band + layout_.width + layout_.compute_band_entries_size();

    for (Index begin = 0; sweep.input_scale != 0 && begin < layout_.pack_count; begin += height) {
      for (Index k = begin; k < begin + height; ++k) plane[k] = sweep.input[k] * mask[k];
      column_fft_.apply_forward(plane + begin, fft_work);
    }
    for (Index first_row = 0; first_row < height; first_row += lane_count) {
      const Range rows = layout_.get_band_rows(first_row);
      const Span entries(entry_storage, 2 * rows.size() * layout_.width);
      fill(entries, 0);
      if (sweep.input_scale != 0) {
        layout_.gather_band(plane, rows, band);
        row_fft_.apply_forward(band, fft_work);
        unpack_band(band, rows.size(), sweep.input_scale, entries);
      }
      compute_weights({row_offset + rows.begin * layout_.width, row_offset + rows.end * layout_.width}, entries);
      if (sweep.sum == nullptr) continue;
      pack_band(entries, sweep.fit_weight_factor(entries), band);
      row_fft_.apply_adjoint(band, fft_work);
      layout_.scatter_band(band, rows, plane);
    }
    for (Index begin = 0; sweep.sum != nullptr && begin < layout_.pack_count; begin += height) {
      column_fft_.apply_adjoint(plane + begin, fft_work);
      for (Index k = begin; k < begin + height; ++k) sweep.sum[k] += plane[k] * conj(mask[k]);
    }
  }

 private:
  static constexpr Index lane_count = PackTraits<T>::lane_count;

  void unpack_band(const Pack<T>* band, Index row_count, double factor, Span entries) const {
    for (Index strip = 0; strip < layout_.strip_count; ++strip) {
      std::array<Pack<T>, lane_count> tile;
      transpose<T>(band + strip * lane_count, layout_.get_strip_width(strip), tile.data(), lane_count);
      for (Index row = 0; row < row_count; ++row) layout_.accumulate_pack(entries, row, strip, factor, tile[row]);
    }
  }

  void pack_band(ConstSpan entries, double factor, Pack<T>* band) const {
    for (Index strip = 0; strip < layout_.strip_count; ++strip) {
      std::array<Pack<T>, lane_count> tile;
      for (Index row = 0; row < lane_count; ++row) tile[row] = layout_.load_pack(entries, row, strip, factor);
      transpose<T>(tile.data(), lane_count, band + strip * lane_count, layout_.get_strip_width(strip));
    }
  }

  StripLayout<T> layout_;
  Fft<T> column_fft_;
  Fft<T> row_fft_;
};

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// The diffraction pattern of a one-dimensional signal. Highway includes this file once per instruction set.
//
// A single FFT would use one SIMD lane. So a length N = h w is viewed as an h x w image, with e(t) = exp(-2 pi i t):
//
//   X[k1 + h k2] = sum_j2 e(j2 k2 / w) e(j2 k1 / N) sum_j1 e(j1 k1 / h) x[w j1 + j2]
//
// These are column FFTs, twiddle factors and row FFTs, with a transposed result (Bailey, "FFTs in External or
// Hierarchical Memory", 1990). A length n without suitable factors is a convolution of length N >= 2n - 1 with the
// chirp c_j = e(j^2 / 2n), by X_k = c_k sum_j c_j x_j conj(c_{k - j}) (Bluestein, 1970).
#if defined(RIDABLE_SIGNAL_PATTERN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDABLE_SIGNAL_PATTERN_INL
#undef RIDABLE_SIGNAL_PATTERN_INL
#else
#define RIDABLE_SIGNAL_PATTERN_INL
#endif

#include <ridable/problems/phase_retrieval/strip_layout-inl.hpp>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

template <class T>
class SignalPattern {
 public:
  explicit SignalPattern(Index length)
      : length_(length),
        layout_(choose_layout(length)),
        spectrum_layout_{layout_.width, layout_.height},
        column_fft_(layout_.height),
        row_fft_(layout_.width),
        twiddles_(layout_.pack_count) {
    const Index padded_length = layout_.height * layout_.width;
    Vector values(2 * padded_length);
    const pocketfft::detail::sincos_2pibyn<double> roots(padded_length);
    for (Index k = 0; k < padded_length; ++k) {
      const auto root = roots[k / layout_.width * (k % layout_.width)];
      values[2 * k] = root.r;
      values[2 * k + 1] = -root.i;
    }
    layout_.pack_image(values, 1, twiddles_.data());
    if (padded_length != length) initialize_chirp(values);
  }

  const StripLayout<T>& get_layout() const { return layout_; }

  Index compute_work_size() const {
    return layout_.pack_count + spectrum_layout_.pack_count + get_output_layout().compute_band_entries_size() +
           std::max(column_fft_.compute_work_size(), row_fft_.compute_work_size());
  }

  /// The pattern's rows of A begin at `row_offset`.
  void sweep_pattern(const Pack<T>* mask, Index row_offset, LinearMap::WeightFunction compute_weights,
                     PatternSweep<T>& sweep) const {
    const Planes planes = split_work(sweep.work);
    if (sweep.input_scale != 0) {
      for (Index k = 0; k < layout_.pack_count; ++k) planes.signal[k] = sweep.input[k] * mask[k];
      chirp_.empty() ? apply_forward(planes) : convolve_with_chirp<false>(planes);
    }
    apply_weights(planes, row_offset, compute_weights, sweep);
    if (sweep.sum == nullptr) return;
    chirp_.empty() ? apply_adjoint(planes) : convolve_with_chirp<true>(planes);
    for (Index k = 0; k < layout_.pack_count; ++k) sweep.sum[k] += planes.signal[k] * conj(mask[k]);
  }

 private:
  static constexpr Index lane_count = PackTraits<T>::lane_count;

  struct Planes {
    Pack<T>* signal;
    Pack<T>* spectrum;
    double* entries;
    Pack<T>* fft_work;
  };

  static StripLayout<T> choose_layout(Index length) {
    constexpr Index max_lane_count = 16;
    const auto root = static_cast<Index>(std::sqrt(static_cast<double>(length)));
    Index height = root;
    while (length % height != 0) --height;
    if (height >= std::min(max_lane_count, root / 2)) return {height, length / height};
    const auto round_up = [](Index size)
                              HWY_ATTR { return static_cast<Index>(pocketfft::detail::util::good_size_cmplx(size)); };
    const Index width = max_lane_count * round_up(root / max_lane_count + 1);
    return {round_up((2 * length + width - 2) / width), width};
  }

  const StripLayout<T>& get_output_layout() const { return chirp_.empty() ? spectrum_layout_ : layout_; }

  Planes split_work(Pack<T>* work) const {
    Pack<T>* const entries = work + layout_.pack_count + spectrum_layout_.pack_count;
    return {work, work + layout_.pack_count, reinterpret_cast<double*>(entries),
            entries + get_output_layout().compute_band_entries_size()};
  }

  // `values` is a workspace of the padded length.
  void initialize_chirp(Span values) {
    const Index padded_length = std::ssize(values) / 2;
    const pocketfft::detail::sincos_2pibyn<double> roots(2 * length_);
    fill(values, 0);
    for (Index j = 0; j < length_; ++j) {
      const auto root = roots[j * j % (2 * length_)];
      for (const Index k : {j, (padded_length - j) % padded_length}) {
        values[2 * k] = root.r;
        values[2 * k + 1] = root.i;
      }
    }
    chirp_.resize(layout_.pack_count);
    layout_.pack_image(values.first(2 * length_), 1, chirp_.data());
    for (Pack<T>& pack : chirp_) pack = conj(pack);

    Buffer<Pack<T>> work(compute_work_size());
    const Planes planes = split_work(work.data());
    layout_.pack_image(values, 1 / static_cast<double>(padded_length), planes.signal);
    apply_forward(planes);
    chirp_spectrum_.assign(planes.spectrum, planes.spectrum + spectrum_layout_.pack_count);
  }

  // A band of rows of the signal is a strip of the transposed spectrum.
  void apply_forward(const Planes& planes) const {
    for (Index begin = 0; begin < layout_.pack_count; begin += layout_.height) {
      column_fft_.apply_forward(planes.signal + begin, planes.fft_work);
      for (Index k = begin; k < begin + layout_.height; ++k) planes.signal[k] = planes.signal[k] * twiddles_[k];
    }
    for (Index strip = 0; strip < spectrum_layout_.strip_count; ++strip) {
      Pack<T>* const band = planes.spectrum + strip * layout_.width;
      layout_.gather_band(planes.signal, layout_.get_band_rows(strip * lane_count), band);
      row_fft_.apply_forward(band, planes.fft_work);
    }
  }

  void apply_adjoint(const Planes& planes) const {
    for (Index strip = 0; strip < spectrum_layout_.strip_count; ++strip) {
      Pack<T>* const band = planes.spectrum + strip * layout_.width;
      row_fft_.apply_adjoint(band, planes.fft_work);
      layout_.scatter_band(band, layout_.get_band_rows(strip * lane_count), planes.signal);
    }
    for (Index begin = 0; begin < layout_.pack_count; begin += layout_.height) {
      for (Index k = begin; k < begin + layout_.height; ++k) planes.signal[k] = planes.signal[k] * conj(twiddles_[k]);
      column_fft_.apply_adjoint(planes.signal + begin, planes.fft_work);
    }
  }

  template <bool IsAdjoint>
  void convolve_with_chirp(const Planes& planes) const {
    const auto multiply_plane = [](const Buffer<Pack<T>>& factors, Pack<T>* plane) HWY_ATTR {
      for (Index k = 0; k < std::ssize(factors); ++k) plane[k] = plane[k] * (IsAdjoint ? conj(factors[k]) : factors[k]);
    };
    multiply_plane(chirp_, planes.signal);
    apply_forward(planes);
    multiply_plane(chirp_spectrum_, planes.spectrum);
    apply_adjoint(planes);
    multiply_plane(chirp_, planes.signal);
  }

  // Replaces the Fourier transform by its weights, one band at a time.
  void apply_weights(const Planes& planes, Index row_offset, LinearMap::WeightFunction compute_weights,
                     PatternSweep<T>& sweep) const {
    const StripLayout<T>& layout = get_output_layout();
    Pack<T>* const plane = chirp_.empty() ? planes.spectrum : planes.signal;
    for (Index first_row = 0; first_row < layout.height; first_row += lane_count) {
      const Range rows = layout.get_band_rows(first_row);
      const Range frequencies{std::min(rows.begin * layout.width, length_), std::min(rows.end * layout.width, length_)};
      const Span entries(planes.entries, 2 * frequencies.size());
      fill(entries, 0);
      if (sweep.input_scale != 0) {
        layout.for_each_pack_in_rows(rows, [&](Index row, Index strip) HWY_ATTR {
          layout.accumulate_pack(entries, row - first_row, strip, sweep.input_scale,
                                 plane[strip * layout.height + row]);
        });
      }
      if (!entries.empty()) compute_weights({row_offset + frequencies.begin, row_offset + frequencies.end}, entries);
      if (sweep.sum == nullptr) continue;
      const double factor = sweep.fit_weight_factor(entries);
      layout.for_each_pack_in_rows(rows, [&](Index row, Index strip) HWY_ATTR {
        plane[strip * layout.height + row] = layout.load_pack(entries, row - first_row, strip, factor);
      });
    }
  }

  Index length_;
  StripLayout<T> layout_;
  StripLayout<T> spectrum_layout_;
  Fft<T> column_fft_;
  Fft<T> row_fft_;
  Buffer<Pack<T>> twiddles_;
  Buffer<Pack<T>> chirp_;           // zero beyond `length_`; empty if the length is not padded
  Buffer<Pack<T>> chirp_spectrum_;  // the transform of the conjugate chirp, divided by the padded length
};

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

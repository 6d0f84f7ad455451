#pragma once

#include <ridable/framework/distributed/rank_group.hpp>
#include <ridable/framework/linalg/array.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/problems/ica/signal_kernels.hpp>

#include <optional>

namespace ridable {

/// Linear combinations of a recording's channels with zero mean and identity covariance. Channels that are constant or
/// linearly dependent up to their rounding errors do not increase the rank. Values are computed in double and stored as
/// float, whose rounding error is far below the sampling error. Copies share the storage.
class RIDABLE_API WhitenedSignals {
 public:
  /// `recording` is samples x channels. With `component_count`, that many leading principal components are kept.
  /// With several `ranks`, it has this rank's samples, and the constructor and make_subsample() are collective.
  explicit WhitenedSignals(const Array& recording, std::optional<Index> component_count = {},
                           const RankGroup& ranks = {});

  const RowPartition& get_partition() const { return partition_; }
  Index sample_count() const { return partition_.rows.size(); }  ///< on this rank
  Index rank() const { return rank_; }

  /// Both are channels x rank. The signals are the centered recording times the whitening matrix, and their product
  /// with the transposed mixing matrix restores it. Not valid for a subsample.
  const Array& get_whitening_matrix() const { return whitening_matrix_; }
  const Array& get_mixing_matrix() const { return mixing_matrix_; }

  /// Blocks have the layout of linalg::SignalKernels. The last block is zero-padded.
  Index block_count() const { return (sample_count() + linalg::block_length - 1) / linalg::block_length; }
  Index block_size() const { return rank_ * linalg::block_length; }
  std::span<const float> block(Index k) const { return std::span(*values_).subspan(k * block_size(), block_size()); }

  float operator()(Index sample_index, Index signal_index) const {
    return block_matrix(sample_index / linalg::block_length)(sample_index % linalg::block_length, signal_index);
  }

  /// Returns the samples x rank product of the signals and `weights`.
  Array mix_signals(const Array& weights) const;

  /// Returns `subsample_block_count` blocks of samples, stratified over the recording and whitened again. They
  /// are not distributed, and are valid only on rank 0.
  WhitenedSignals make_subsample(Index subsample_block_count) const;

 private:
  void allocate_blocks();
  void rewhiten_signals();
  void copy_samples(linalg::Range samples, WhitenedSignals& destination, Index destination_index) const;

  Eigen::Map<Eigen::MatrixXf> block_matrix(Index k) const {
    return {values_->data() + k * block_size(), linalg::block_length, rank_};
  }

  RowPartition partition_;
  Index rank_ = 0;
  Array whitening_matrix_;
  Array mixing_matrix_;
  std::shared_ptr<Buffer<float>> values_;
};

}  // namespace ridable

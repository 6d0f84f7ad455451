#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/random.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/views.hpp>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>
#include <future>

namespace ridable::linalg {
namespace {

// A random block of a larger matrix, with random storage order and optional padding.
template <class T>
struct RandomMatrixBlock {
  using DynamicStride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

  RandomMatrixBlock(Random& random, Index row_count, Index column_count)
      : row_count(row_count), column_count(column_count) {
    const Index padding = 3 * random.uniform_index(2);
    storage.resize((row_count + padding) * (column_count + padding) + 1);
    for (T& entry : storage) entry = static_cast<T>(random.normal());
    if (random.uniform_index(2) == 0) {
      row_stride = column_count + padding;
    } else {
      column_stride = row_count + padding;
    }
  }

  auto view() {
    return Eigen::Map<DynamicMatrix<T>, 0, DynamicStride>(storage.data() + 1, row_count, column_count,
                                                          DynamicStride(column_stride, row_stride));
  }

  DynamicVector<T> storage;
  Index row_count;
  Index column_count;
  Index row_stride = 1;
  Index column_stride = 1;
};

// Returns the maximum error in c and its padding, in units of epsilon * (inner_size + 1).
template <class T>
double compute_product_error(Random& random, Index row_count, Index inner_size, Index column_count) {
  RandomMatrixBlock<T> a(random, row_count, inner_size);
  RandomMatrixBlock<T> b(random, inner_size, column_count);
  RandomMatrixBlock<T> c(random, row_count, column_count);
  RandomMatrixBlock<T> expected = c;
  expected.view() = 2 * a.view().lazyProduct(b.view()) - 3 * c.view();
  multiply(a.view(), b.view(), c.view(), T{2}, T{-3});
  return (c.storage - expected.storage).cwiseAbs().template maxCoeff<Eigen::PropagateNaN>() /
         std::numeric_limits<T>::epsilon() / static_cast<double>(inner_size + 1);
}

TEST(Multiply, MatchesEigenForEverySplitAmongThreads) {
  Random random(2);
  for (const int thread_count : {2, 3, 16}) {
    const ThreadLimit thread_limit(thread_count);
    for (const auto [m, k, n] :
         {std::array{9, 3001, 7}, {1, 20000, 1}, {30, 250, 31}, {2001, 9, 5}, {3, 40, 1500}, {131, 70, 90}}) {
      for (int trial_index = 0; trial_index < 6; ++trial_index) {
        ASSERT_LT(compute_product_error<double>(random, m, k, n), 20) << m << " x " << k << " x " << n;
        ASSERT_LT(compute_product_error<float>(random, m, k, n), 20) << m << " x " << k << " x " << n;
      }
    }
  }
}

TEST(MultiplyByRowBlocks, OverwritesItsInputInEitherStorageOrder) {
  const ThreadLimit thread_limit(3);
  Random random(3);
  for (int trial_index = 0; trial_index < 20; ++trial_index) {
    const Index inner_size = 1 + random.uniform_index(12);
    RandomMatrixBlock<double> a(random, 1 + random.uniform_index(2000), inner_size);
    RandomMatrixBlock<double> b(random, inner_size, 1 + random.uniform_index(inner_size));
    RandomMatrixBlock<double> expected = a;
    expected.view().leftCols(b.column_count) = a.view().lazyProduct(b.view());
    multiply_by_row_blocks(a.view(), b.view(), a.view().leftCols(b.column_count));
    ASSERT_TRUE(a.storage.isApprox(expected.storage, 1e-14));
  }
}

TEST(Multiply, MatchesEigenForAllStorageOrdersAndThinShapes) {
  Random random(1);
  constexpr std::array sizes{0, 1, 2, 7, 33};
  for (const Index row_count : sizes) {
    for (const Index inner_size : sizes) {
      for (const Index column_count : sizes) {
        for (int trial_index = 0; trial_index < 100; ++trial_index) {
          ASSERT_LT(compute_product_error<double>(random, row_count, inner_size, column_count), 20)
              << row_count << " x " << inner_size << " x " << column_count;
        }
      }
    }
  }
}

TEST(Multiply, MatchesEigenAtMultithreadedSizes) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed, bool use_single_precision) {
    Random random(seed);
    const auto compute_error = use_single_precision ? compute_product_error<float> : compute_product_error<double>;
    const std::array sizes{random.uniform_index(300), random.uniform_index(300), random.uniform_index(300)};
    RC_ASSERT(compute_error(random, sizes[0], sizes[1], sizes[2]) < 20);
  }));
}

TEST(Multiply, MatchesEigenAtSmallKernelSizeLimit) {
  Random random(2);
  for (int trial_index = 0; trial_index < 50; ++trial_index) {
    EXPECT_LT(compute_product_error<double>(random, 29, 256, 9), 20);
    EXPECT_LT(compute_product_error<float>(random, 128, 255 + trial_index % 3, 10), 20);
  }
}

TEST(Multiply, AcceptsEigenViewsAndOverwritesNanWhenBetaIsZero) {
  const Eigen::MatrixXd a{{1, 2, 3}, {4, 5, 6}};
  const RowMajorMatrix<double> b{{1, 0, 2}, {0, 1, 3}};
  Eigen::MatrixXd c = Eigen::MatrixXd::Constant(2, 3, not_a_number);
  multiply(a.col(0).transpose(), b, c.row(0));
  multiply(b.transpose(), a.col(2), c.row(1).transpose());
  EXPECT_EQ(c, (Eigen::MatrixXd{{1, 4, 14}, {3, 6, 24}}));
}

TEST(Multiply, SupportsConcurrentCalls) {
  const auto check_products = [](std::uint64_t seed) {
    Random random(seed);
    for (int k = 0; k < 20; ++k) EXPECT_LT(compute_product_error<double>(random, 270, 40, 290), 20);
  };
  auto background_task = std::async(std::launch::async, check_products, 1);
  check_products(2);
  background_task.get();
}

}  // namespace
}  // namespace ridable::linalg

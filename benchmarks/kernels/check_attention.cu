// Compares `out` with softmax(q k' / sqrt(HEAD_DIM)) v in fp64, at every stride-th query from
// `first` on.
#include "sampled_check.h"

using T = DTYPE;

RANKSWEEP_KERNEL void check_attention(const T* q, const T* k, const T* v, const T* out,
                                      size_t matrices, size_t seq, bool causal, size_t stride,
                                      size_t first, double epsilon, Mismatches* mismatches) {
  if (stride > 1) check_written(out, matrices * seq * HEAD_DIM, mismatches);
  Comparer compare(mismatches);
  for_each_sample(matrices * seq, stride, first, [&](size_t query) {
    const size_t first_key = query / seq * seq;
    double total = 0;
    double squares = 0;
    double sums[HEAD_DIM] = {};
    for (size_t key = first_key; key < (causal ? query + 1 : first_key + seq); ++key) {
      double score = 0;
#pragma unroll 4
      for (int i = 0; i < HEAD_DIM; ++i) {
        score += static_cast<double>(q[query * HEAD_DIM + i]) * k[key * HEAD_DIM + i];
      }
      // Scores of normal data are far too small to overflow.
      const double weight = exp(score / sqrt(double{HEAD_DIM}));
      total += weight;
      squares += weight * weight;
#pragma unroll 4
      for (int i = 0; i < HEAD_DIM; ++i) sums[i] += weight * v[key * HEAD_DIM + i];
    }

    // Tensor cores take the weights rounded to T. Those errors add up as the outputs themselves
    // do, so the tolerance shrinks with them in a long sequence.
    const double error = 3 * epsilon * sqrt(squares) / total + 2e-5;
#pragma unroll 1
    for (int i = 0; i < HEAD_DIM; ++i) {
      const double expected = sums[i] / total;
      const size_t index = query * HEAD_DIM + i;
      compare(index, expected, out[index], error + epsilon * fabs(expected));
    }
  });
}

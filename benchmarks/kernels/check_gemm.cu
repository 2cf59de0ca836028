// Compares c with a * b in fp64, at every stride-th element from `first` on.
#include "sampled_check.h"

using T = DTYPE;

RANKSWEEP_KERNEL void check_gemm(const T* a, const T* b, const T* c, size_t m, size_t n, size_t k,
                                 size_t stride, size_t first, double epsilon,
                                 Mismatches* mismatches) {
  if (stride > 1) check_written(c, m * n, mismatches);
  // Partial sums are about sqrt(k) in size. Each of the k additions rounds one in at least fp32,
  // and a library that splits k may round a few to T.
  const double sum_epsilon = smaller(epsilon, 0x1p-23);
  const double error = 8 * sum_epsilon * k + 2 * epsilon * sqrt(static_cast<double>(k));
  Comparer compare(mismatches);
  for_each_sample(m * n, stride, first, [&](size_t index) {
    const T* row = a + index / n * k;
    const T* column = b + index % n;
    double expected = 0;
    for (size_t i = 0; i < k; ++i) expected += static_cast<double>(row[i]) * column[i * n];
    compare(index, expected, c[index], error + epsilon * fabs(expected));
  });
}

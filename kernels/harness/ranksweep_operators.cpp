// The reductions that MPI lacks, at full vector width so that it is a fair baseline.
#include <ranksweep/device/vector.h>

using namespace ranksweep::device;

namespace {

template <typename T, typename Combine>
void combine_vectors(const T* in, T* in_out, size_t count, Combine combine) {
  const auto combined = [&](Packed a, Packed b) {
    Floats<T> result(a);
    combine(result, Floats<T>(b));
    return result.packed();
  };
  const size_t whole = count / vector_size<T>;
  for (size_t i = 0; i < whole; ++i) {
    store_packed(in_out, i, combined(load_packed(in_out, i), load_packed(in, i)));
  }
  store_packed(in_out, whole, count,
               combined(load_packed(in_out, whole, count), load_packed(in, whole, count)));
}

template <typename T>
void combine_as(const void* in, void* in_out, size_t count, Op op) {
  const auto apply = [&](auto combine) {
    combine_vectors(static_cast<const T*>(in), static_cast<T*>(in_out), count, combine);
  };
  switch (op) {
    case Op::prod: return apply([](Floats<T>& a, const Floats<T>& b) { a *= b; });
    case Op::min: return apply([](Floats<T>& a, const Floats<T>& b) { a.keep_smaller(b); });
    case Op::max: return apply([](Floats<T>& a, const Floats<T>& b) { a.keep_larger(b); });
    default: return apply([](Floats<T>& a, const Floats<T>& b) { a += b; });
  }
}

}  // namespace

RANKSWEEP_KERNEL void combine_16_bit(const void* in, void* in_out, size_t count, int type, Op op) {
  const bool is_bf16 =
      with_type(type, [](auto element) { return is_same<decltype(element), bf16>; });
  (is_bf16 ? combine_as<bf16> : combine_as<fp16>)(in, in_out, count, op);
}

// Turns a sum into an average.
RANKSWEEP_KERNEL void divide(void* buffer, size_t count, int type, int divisor) {
  with_type(type, [&](auto element) {
    using T = decltype(element);
    T* elements = static_cast<T*>(buffer);
    for_each_index(count, [=](size_t i) { elements[i] = T(elements[i] / divisor); });
  });
}

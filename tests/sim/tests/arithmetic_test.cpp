// Each expression is compiled twice, by the host compiler and by NVRTC, and the results compared.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <bit>
#include <cmath>
#include <random>

#include "tests/sim/tests/rig.hpp"

namespace sim::test {
namespace {

using u32 = unsigned;
using u64 = unsigned long long;
using s64 = long long;

// a and b are random bits. x and y are finite and span many magnitudes.
using Evaluate = double (*)(u64 a, u64 b, float x, double y);
struct Expression {
  std::string device;
  Evaluate host;
};

// Doubles cannot hold 64 bits, so wide results are folded.
double fold(u64 value) { return static_cast<u32>(value ^ value >> 32); }

// The expressions mix types on purpose, and few use all four inputs.
// NOLINTBEGIN(misc-unused-parameters, bugprone-integer-division, bugprone-macro-parentheses)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wfloat-conversion"

#define LIKE(device, host)                                                 \
  Expression {                                                             \
    device, [](u64 a, u64 b, float x, double y) -> double { return host; } \
  }
#define SAME(expression) LIKE(#expression, expression)

const std::vector<Expression> integer_expressions{
    SAME(fold(a * b + (a >> (b & 63)) - (b << (a & 63)))),
    SAME(fold(a / (b >> (a & 63) | 1) + a % 1000003)),
    SAME(fold(s64(a) / (s64(b) >> 40 | 1) + s64(a) % (s64(b) >> 20 | 1))),
    SAME(int(a) / 7 + int(b) % (int(a) >> 20 | 1)),
    SAME(fold(s64(int(a)) * int(b) + u64(u32(a)) * u32(b))),
    SAME(short(a) / (short(b) | 1) + static_cast<signed char>(a >> 8) + (int(a) >> (b & 31))),
    SAME((int(a) < int(b)) + 2 * (a >= b) + 4 * (short(a) > short(b) && u32(a) != u32(b))),
    SAME((a >> 13 & 0x3ff) + (int(a << 7) >> 19)),
    SAME(fold((__uint128_t(a) * b + (__uint128_t(b) << 64 | a)) >> 50)),
    LIKE("fold(__mul64hi(a, b))", fold(__int128_t(s64(a)) * s64(b) >> 64)),
    LIKE("__umulhi(a, b)", u64(u32(a)) * u32(b) >> 32),
    LIKE("min(int(a), int(b)) / 2 + abs(short(a))", std::min<int>(a, b) / 2 + std::abs(short(a))),
    LIKE("__popcll(a) + 100 * __clz(u32(b) >> (a & 31))",
         std::popcount(a) + 100 * std::countl_zero(u32(b) >> (a & 31))),
    LIKE("__brev(a) & 1", a >> 31 & 1),
    LIKE("__byte_perm(a, b, 0x0123)", __builtin_bswap32(a)),
    LIKE("__funnelshift_l(a, a, b)", std::rotl(u32(a), b & 31)),
    LIKE("majority(a, b, a >> 32)", u32((a & b) | (a >> 32 & (a | b)))),
    LIKE("insert(a, b)", u32((b & ~0xff0ULL) | (a & 0xff) << 4)),
    LIKE("table[a & 3] + pick(b, a & 7)", (int(a & 3) - 2) + double(u32(b) >> (a & 7))),
    LIKE("jump(a % 3)", 10 * (a % 3 + 1))};

const std::vector<Expression> real_expressions{
    SAME(float(a) + double(s64(b))),
    SAME(float(int(a)) / x),
    SAME(fmaf(x, float(y), 1.5F) + sqrt(fabs(y))),
    SAME(fmaxf(x, y) + floorf(x) + rint(y) + ceil(y) + truncf(x)),
    SAME(int(x) + s64(y) + u32(fabsf(x))),
    SAME((x < y) + 2 * !(x >= 1.0F) + copysignf(4, x)),
    SAME(roundf(x)),
    LIKE("__float2int_rn(x * 1e30f)", x < 0 ? -0x1p31 : 0x1p31 - 1),
    LIKE("__saturatef(x)", std::fmin(std::fmax(x, 0), 1)),
    LIKE("__double2float_rd(y)", float(y) > y ? std::nextafterf(y, -INFINITY) : float(y)),
    LIKE("fabs(expf(logf(fabsf(x))) / fabsf(x) - 1) < 1e-5", 1),
    LIKE("fabs(cos(y * y) - cosf(fmod(y * y, 6.283185307179586))) < 1e-3", 1),
    LIKE("fabsf(__logf(__expf(tanhf(x))) - tanhf(x)) < 1e-5", 1)};

// NVIDIA's headers convert in software on the host, which makes them an independent reference.
const std::vector<Expression> narrow_expressions {
  SAME(float(__half(x * 4))), SAME(float(__nv_bfloat16(x))), SAME(float(__double2half(y))),
      SAME(float(__double2bfloat16(y))),
      SAME(float(__float2half_rz(x * 4)) + float(__float2bfloat16_ru(x))),
      SAME(float(__nv_fp8_e4m3(x))), SAME(float(__nv_fp8_e5m2(x * 4))),
      SAME(float(__nv_fp8_e4m3(y))),
#if CUDA_VERSION >= 12020  // Earlier headers have these for the device alone.
      SAME(float2(__nv_fp8x2_e4m3(make_float2(x, y))).y),
      SAME(float(__half(int(a) >> 16)) + float(__nv_bfloat16(int(a)))),
      SAME(__low2float(__hadd2(__floats2half2_rn(x, 1), __floats2half2_rn(y, 2)))),
      SAME(__high2float(__hmul2(__floats2bfloat162_rn(1, x), __floats2bfloat162_rn(2, y)))),
      SAME(float(__hmax(__half(x), __half(y))) + (__nv_bfloat16(x) < __nv_bfloat16(y))),
#endif
      SAME(__half2int_rz(__half(x))), SAME(__high2float(__floats2bfloat162_rn(x, y)))
};

#pragma GCC diagnostic pop
// NOLINTEND(misc-unused-parameters, bugprone-integer-division, bugprone-macro-parentheses)

constexpr const char* arithmetic_prelude = R"(
  #include <cuda_bf16.h>
  #include <cuda_fp16.h>
  #include <cuda_fp8.h>
  using u32 = unsigned; using u64 = unsigned long long; using s64 = long long;
  __constant__ int table[] = {-2, -1, 0, 1};
  __device__ double fold(u64 value) { return u32(value ^ value >> 32); }
  __device__ __noinline__ double pick(u32 value, int index) {
    volatile u32 shifted[8];
    for (int i = 0; i < 8; ++i) shifted[i] = value >> i;
    return shifted[index];
  }
  __device__ u32 majority(u32 a, u32 b, u32 c) {
    asm("lop3.b32 %0, %0, %1, %2, 0xe8;" : "+r"(a) : "r"(b), "r"(c));
    return a;
  }
  __device__ u32 insert(u32 a, u32 b) {
    asm("bfi.b32 %0, %0, %1, 4, 8;" : "+r"(a) : "r"(b));
    return a;
  }
  __device__ u32 jump(u32 i) {
    asm("{\n T: .branchtargets A, B, C;\n brx.idx %0, T;\n A: mov.u32 %0, 10;\n bra E;\n"
        "B: mov.u32 %0, 20;\n bra E;\n C: mov.u32 %0, 30;\n E:\n }" : "+r"(i));
    return i;
  }
  struct Input { u64 a, b; float x; double y; };
  KERNEL(const Input* inputs, double* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x;
    const auto [a, b, x, y] = inputs[i];
)";

void expect_host_results(const std::vector<Expression>& expressions) {
  struct Input {
    u64 a, b;
    float x;
    double y;
  };
  std::mt19937_64 random(1);
  // Few significant bits make ties common.
  const auto real = [&](int bits) {
    const auto mantissa = static_cast<s64>(random()) >> (64 - bits) | 1;
    return std::ldexp(mantissa, static_cast<int>(random() % 40) - 23 - bits);
  };
  std::vector<Input> inputs(2000);
  for (Input& input : inputs) {
    const int bits = 3 + static_cast<int>(random() % 20);
    input = {random(), random(), static_cast<float>(real(bits)), real(2 * bits)};
  }
  std::string source = arithmetic_prelude;
  for (const auto& expression : expressions) {
    source += "out[i] = " + expression.device + "; out += count;\n";
  }
  on_gpu([&](Gpu& gpu) {
    const auto out = gpu.allocate(expressions.size() * inputs.size() * sizeof(double));
    ASSERT_EQ(gpu.launch(gpu.load(source + "}"), {20, 100}, gpu.upload(inputs), out), 0);
    const auto results = gpu.download<double>(out, expressions.size() * inputs.size());
    for (std::size_t e = 0; e < expressions.size(); ++e) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Input& in = inputs[i];
        const double expected = expressions[e].host(in.a, in.b, in.x, in.y);
        const double actual = results[e * inputs.size() + i];
        if (actual == expected || (std::isnan(actual) && std::isnan(expected))) continue;
        EXPECT_EQ(actual, expected) << expressions[e].device << " at input " << i;
        break;
      }
    }
  });
}

TEST(Arithmetic, Integers) { expect_host_results(integer_expressions); }
TEST(Arithmetic, Reals) { expect_host_results(real_expressions); }
TEST(Arithmetic, NarrowFloats) { expect_host_results(narrow_expressions); }

}  // namespace
}  // namespace sim::test

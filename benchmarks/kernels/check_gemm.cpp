#include "check_gemm.cu"

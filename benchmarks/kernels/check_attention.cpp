#include "check_attention.cu"

#include "check_moe.cu"

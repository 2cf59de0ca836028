#include "rmsnorm.cu"

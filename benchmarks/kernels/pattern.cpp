#include "pattern.cu"

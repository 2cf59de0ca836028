#include "spin.cu"

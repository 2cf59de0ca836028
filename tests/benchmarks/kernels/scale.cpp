#include "scale.cu"

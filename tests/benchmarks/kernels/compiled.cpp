#include "compiled.cu"

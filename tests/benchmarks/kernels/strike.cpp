#include "strike.cu"

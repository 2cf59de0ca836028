#include "unfinished.cu"

#include "ranksweep_fill.cu"

#include "mutants.cu"

#include "check_copy.cu"

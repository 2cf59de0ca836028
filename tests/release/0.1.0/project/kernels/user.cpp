#include "user.cu"

#include "one_shot.cu"

#include "two_shot.cu"

#include "train_step.cu"

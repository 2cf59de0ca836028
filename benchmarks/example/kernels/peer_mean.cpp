#include "peer_mean.cu"

#pragma once

#include <ranksweep/device/portable.h>

RANKSWEEP_INLINE float scaled(float value) { return FACTOR * value; }

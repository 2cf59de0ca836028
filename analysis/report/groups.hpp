#pragma once

#include "analysis/groups.hpp"

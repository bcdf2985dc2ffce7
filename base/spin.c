#include "base/spin.h"

bool workers_spin;

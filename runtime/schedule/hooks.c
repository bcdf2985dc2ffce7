#include "runtime/schedule/hooks.h"

const struct schedule_hooks *schedule_hooks;

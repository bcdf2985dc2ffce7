#include "net/hooks.h"

const struct net_hooks *net_hooks;

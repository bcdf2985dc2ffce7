/* Distributed arrays. */
#pragma once

#include <claims/types.h>

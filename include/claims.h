/* Claims: programs claim cores, grow and shrink while they run, and share machines. */
#pragma once

#include <claims/activity.h>
#include <claims/array.h>
#include <claims/check.h>
#include <claims/checkpoint.h>
#include <claims/collective.h>
#include <claims/constraint.h>
#include <claims/file.h>
#include <claims/function.h>
#include <claims/interrupt.h>
#include <claims/invade.h>
#include <claims/irregular.h>
#include <claims/learn.h>
#include <claims/npy.h>
#include <claims/part.h>
#include <claims/place.h>
#include <claims/ragged.h>
#include <claims/region.h>
#include <claims/select.h>
#include <claims/spawn.h>
#include <claims/team.h>
#include <claims/types.h>
#include <claims/version.h>
#include <claims/view.h>

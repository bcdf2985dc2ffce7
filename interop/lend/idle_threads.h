/* OpenMP's threads spin between regions, perhaps on cores that another rank now needs. libgomp's
 * can be told to stop after microseconds, but libomp's spin for a millisecond or not at all. They
 * yield as they spin, and there this puts those to sleep that have no core. */
#pragma once

/* For each thread of a team, as it joins. */
void idle_threads_enlist(unsigned index);

/* For the rank's thread: those with an index below `count` may run, and are woken. */
void idle_threads_allow(unsigned count);

/* What `claims run --elastic` tells the library that it preloads, as THREADS;CPUS;CONSTRAINT. The
 * CPUs are those of the job before it was confined, as taskset writes them. */
#pragma once

#define ELASTIC_VARIABLE "CLAIMS_ELASTIC"

/* What `claims run --elastic` tells the library that it preloads, as THREADS;PID;CPUS;CONSTRAINT.
 * The pid is the command's. The CPUs are those of the job before it was confined, as taskset writes
 * them. */
#pragma once

#define ELASTIC_VARIABLE "CLAIMS_ELASTIC"

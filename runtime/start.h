/* Connecting the folders of the runtime to each other and to net/. */
#pragma once

#include <claims/types.h>

/* Before a claim is made on this host. Any thread may call it, any number of times. */
void runtime_start(void);

/* job_join(), with remote calls that wait on this runtime. */
claim_status runtime_join_job(void);

/* What host 0 and `claims run --hosts` tell each other. They may be on different machines, so
 * they use two files in a folder that the command makes for each start of the job. The job appends
 * lines to the report. The request is empty until the command wants a checkpoint. */
#pragma once

#include <stdbool.h>

#define SUPERVISOR_FOLDER "CLAIMS_SUPERVISOR"
#define SUPERVISOR_RESUME "CLAIMS_RESUME" /* the key of the last checkpoint of earlier starts */
#define SUPERVISOR_REPORT "report"
#define SUPERVISOR_REQUEST "request"

/* A line of the report is one of these letters and a number. */
enum supervisor_event {
    SUPERVISOR_BEGAN = 'b', /* with the process id */
    SUPERVISOR_RANK = 'r',  /* with that of the next rank, from rank 1 on */
    SUPERVISOR_SAVED = 's', /* with a positive key of the checkpoint's path */
    SUPERVISOR_ENDED = 'e', /* by the app's own choice, with its result */
};

/* On host 0, as the job starts. Until then, and without a supervisor, the others do nothing. */
void supervisor_connect(void);

void supervisor_tell(enum supervisor_event event, int number);
bool supervisor_wants_checkpoint(void);

/* The key of the last checkpoint that earlier starts of the job have saved, or 0. */
int supervisor_last_saved(void);

/* For the child of a fork. */
void supervisor_forget(void);

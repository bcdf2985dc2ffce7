/* Ctrl-C is for the main thread, but claim_interrupt() ends every thread's loops. So it is put off
 * while another thread has a call under way, and new calls wait until it is over. Meanwhile the
 * main thread's work looks at ctrl_c_was_pressed(). A second Ctrl-C waits for nobody. */
#pragma once

#include <stdbool.h>

/* Around the main thread's outermost wait. Both need the GIL. `sigint_raises` tells whether
 * Python's handler is the one that raises KeyboardInterrupt. */
void ctrl_c_main_begin(bool (*sigint_raises)(void));
void ctrl_c_main_end(void);

/* Around another thread's outermost wait. Both need the GIL. */
void ctrl_c_other_begin(void);
void ctrl_c_other_end(void);

/* Whether the main thread's present wait is to end. */
bool ctrl_c_was_pressed(void);

void ctrl_c_forget_parent(void);

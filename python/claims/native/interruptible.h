/* Python code that runs on workers, which get no signals. While there is any, a thread looks for
 * Ctrl-C or an interrupt of the program, and raises KeyboardInterrupt in it. Both calls need the
 * GIL. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

struct interruptible {
    unsigned long thread;
    bool is_for_main, was_raised;
    LIST_ENTRY(interruptible) link;
};

void interruptible_begin(struct interruptible *code, bool is_for_main);
void interruptible_end(struct interruptible *code);

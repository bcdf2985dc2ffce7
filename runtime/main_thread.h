/* A program whose main thread calls pthread_exit() ends with its last thread. The library's own
 * threads would keep it alive for ever, and they take no signals. */
#pragma once

/* Does nothing on any other thread. */
void main_thread_watch(void);

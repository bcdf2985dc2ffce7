/* How host 0 learns that a request would now be answered differently, with nobody asking. A manager
 * says so on the page that it shares with its rank. The rank's polling thread sees that, and sends
 * one message to host 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* On any host, before it asks its manager for a claim's part. With `of_room`, the next time that
 * the manager has more room is news too, even if this process then has no lease. */
void news_expect(bool of_room);

/* On host 0: counts that rise with each piece of news, from any host or from one. */
uint64_t news_count(void);
uint32_t news_count_from(unsigned host);

/* On host 0, when one of this program's own claims has let go of cores there. */
void news_note_release(unsigned host);

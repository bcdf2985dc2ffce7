/* A survey as lines of text, for a file or a screen. */
#pragma once

#include "apps/claims/survey.h"

/* Ink INK_PROCESS + n is that of the nth process. */
enum { INK_PLAIN, INK_HEADING, INK_FAINT, INK_PROCESS };

struct page {
    unsigned width; /* the map of cores is wrapped to it */
    /* `text` is safe to print, and is either a piece of a line or "\n". */
    void (*put)(struct page *page, unsigned ink, const char *text);
};

void report_survey(struct page *page, const struct survey *survey);

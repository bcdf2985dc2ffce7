/* Turns a formula as people type or paste it into the one spelling that muparser reads. */
#pragma once

enum { LONGEST_FORMULA = 16000, MESSAGE_SIZE = 256 };

/* Returns a string to free, or NULL with the cause in `message`. */
char *respell(const char *text, char message[MESSAGE_SIZE]);

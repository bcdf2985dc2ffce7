/* An input of the wire target is a script, so that seeds can be read and mutations mostly keep a
 * message's frame whole. A line is a party's letter, a verb and fields:
 *
 *     a open 1 0 1 7 'cores(2)'
 *
 * A verb that names a wire_type makes such a message, and `raw` sends its fields with no frame.
 * Fields are numbers, 'texts', #bytes in hexadecimal, F for the machine's fingerprint, and `P CPUS
 * QUOTA` for a profile as a client writes it. `= N VALUE` replaces the number that lies N before
 * the last. */
#pragma once

#include "fuzz.h"

#include "manager/protocol/wire.h"

/* For a function of the library that meson.build has the linker replace. */
#define INSTEAD_OF(name) __asm__("__wrap_" #name)

/* Eight cores in two tiles. */
const struct machine *wire_machine(void);

/* Whether the line, after its letter, begins with `verb`. If so, *line moves past it. */
bool line_take(const char **line, const char *verb);
uint64_t line_number(const char **line);

/* Append what the line sends, if anything. */
void line_encode(const char *line, struct wire_buffer *out);

/* Parties a to d are processes that talk to a real manager. */
void play_to_manager(char *script);

/* The party is a manager, which answers a real client, observer or command's link. */
void play_to_client(char *script);
void play_to_observer(char *script);
void play_to_link(char *script);

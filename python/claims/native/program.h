/* Between compiled Python and program.c. */
#pragma once

#include "launch.h"

struct program_claim {
    claim_t claim;
    claim_constraint *want;
    struct program_claim *outer;
};

/* One of main(), for the command line. `kind` is 'i' or 'f', and 0 after the last. */
struct program_parameter {
    char kind;
    const char *otherwise;
};

/* The build writes these. Kernels are in the order of their keys. */
extern kernel_entry program_main;
extern kernel_entry *const program_kernels[];
extern const struct program_parameter program_parameters[];
extern const char program_usage[];

struct program_claim *program_invade(const char *text);
void program_reinvade(struct program_claim *claim, const char *text);
void program_retreat(struct program_claim *claim);
int64_t program_cores(const struct program_claim *claim);
int64_t program_places(const struct program_claim *claim);
void program_echo(const struct program_claim *claim, int64_t index, void *bytes, int64_t size);

/* Its data is the struct array_ref that the other calls take. */
struct memory_info *program_zeros(const struct program_claim *claim, int64_t type, int64_t dims,
                                  const int64_t *shape, int64_t halo, int64_t periodic,
                                  int64_t follow);
int64_t program_extent(const struct array_ref *ref, int64_t dim);
void program_fill(const struct array_ref *ref, const void *item);
void program_gather(const struct array_ref *ref, void *into);
void program_reduce(const struct array_ref *ref, int64_t op, void *result);
double program_dot(const struct array_ref *a, const struct array_ref *b);
void program_exchange(const struct array_ref *ref);
void program_save(const struct array_ref *ref, const char *path);

void program_launch(int64_t key, int64_t count, const struct argument *arguments);

void program_put_text(const char *text, int64_t size);
void program_put_character(int64_t code);
void program_put_integer(const char *format, int64_t value);
void program_put_real(const char *format, double value);
void program_put_shortest(double value, int64_t is_single);
double program_now(void);

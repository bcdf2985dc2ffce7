/* Each test has a simulated machine, and works in an empty folder of its own. */
#pragma once

#include "grids.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>

extern pfb_pipeline *pipeline;

/* 4 tiles of 8 cores, and a new pipeline. */
void set_up(void);
void tear_down(void);
void renew_pipeline(void);

/* Runs the pipeline in a claim that satisfies `constraint`, and asserts that it succeeds. */
void run_on(const char *constraint);

/* Asserts that the pipeline fails with a cause that has `part` in it, and renews it. */
void expect_failure(const char *part);

/* Frees the bytes. */
void save_bytes(const char *path, struct bytes bytes);

/* They end in a 0 that is not counted, and are yours to free. */
struct bytes load_bytes(const char *path);

void save_split(const char *path, const struct grid *grid, size_t step, const size_t split[3]);

/* A file that takes no room: its last cell is 2, and the others are 0. */
void save_sparse(const char *path, const int32_t shape[3]);

/* Writes the steps as NAME.N.pfb, and reads them. NULL splits each at random. */
pfb_field save_series(const char *name, const struct grid *grid, const size_t *split,
                      uint64_t *seed);

/* Asserts that a .pfb or .npy holds the bits of `expected`. */
void expect_file(const char *path, const struct grid *expected);

size_t count_files(void);

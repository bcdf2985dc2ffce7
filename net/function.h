/* Naming code in a way that holds in every process that has loaded the same object. */
#pragma once

#include <stdint.h>

/* Of the program itself, and of the object that holds this library. */
uint32_t function_program_key(void);
uint32_t function_library_key(void);

/* A function that travels inside closure bytes goes as an object and an offset. NULL stays NULL,
 * and with one host both calls are casts. An import gives NULL, with the cause, if this process
 * has not loaded the object. */
typedef void any_fn(void);
uint64_t function_export(any_fn *fn);
any_fn *function_import(uint64_t exported);

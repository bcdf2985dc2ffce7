/* Naming code in a way that holds in every process that has loaded the same object. */
#pragma once

#include <stdint.h>

/* Of the program itself, and of the object that holds this library. */
uint32_t function_program_key(void);
uint32_t function_library_key(void);

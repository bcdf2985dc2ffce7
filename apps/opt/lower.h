/* From libclang's cursors to the trees of program.h. */
#pragma once

#include "program.h"

/* Lower what the main file defines, and all that this or another unit can reach from there. */
void lower_program(struct c_program *program);

/* The analysis: it runs each function on what is known, and follows calls into their bodies. */
#pragma once

#include "program.h"

/* Fills in the program's findings, and the rules of its sites. */
void analyse_program(struct c_program *program);

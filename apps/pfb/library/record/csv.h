/* Lines differ in length, so the places write binary cells, and one core turns them into text. */
#pragma once

#include "pipeline.h"

#include <stdio.h>

/* A failure to write shows in ferror(). */
void csv_print(FILE *text, pfb_pipeline *pipeline, const struct field_output *output,
               const struct delivery *delivery);

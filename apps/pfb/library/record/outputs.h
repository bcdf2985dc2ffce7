/* The caller's side of the outputs: files are made before the passes, and named after them. */
#pragma once

#include "../base/tally.h"
#include "pipeline.h"

bool outputs_open(pfb_pipeline *pipeline, claim_file_access access);
bool outputs_deliver(pfb_pipeline *pipeline, const struct pass_results *results);

/* Discards what was not delivered. */
void outputs_close(pfb_pipeline *pipeline);

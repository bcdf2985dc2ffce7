/* Arithmetic on values whose type is known only at run time. */
#pragma once

#include <claims/types.h>

/* Bytes of one value; 0 for CLAIM_RECORD and for what is no type. */
size_t element_size(claim_type type);

/* left[i] = left[i] op right[i], for i < count. */
typedef void element_combiner(void *left, const void *right, size_t count);

/* NULL, with the cause recorded, if the type does not have this operation. */
element_combiner *element_combiner_for(claim_type type, claim_op op);

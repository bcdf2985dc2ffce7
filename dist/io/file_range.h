/* Reading and writing all of a range of a file. A failure's message does not name the file. */
#pragma once

#include <claims/types.h>

claim_status read_at(int file, void *into, size_t size, size_t offset);
claim_status write_at(int file, const void *from, size_t size, size_t offset);

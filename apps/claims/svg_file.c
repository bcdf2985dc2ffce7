#include "apps/claims/svg_file.h"

#include "apps/claims/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int svg_open(const char *path, struct svg_file *out)
{
    *out = (struct svg_file){.path = path};
    const claim_status status = claim_file_create(path, CLAIM_FILE_LOCAL, &out->draft);
    if (status != CLAIM_OK && status != CLAIM_INVALID)
        return command_failure("%s", claim_error());
    out->stream = fopen(out->draft != NULL ? claim_file_draft(out->draft) : path, "we");
    if (out->stream != NULL)
        return EXIT_SUCCESS;
    const int failure = command_failure("cannot write %s: %s", path, strerror(errno));
    claim_file_close(out->draft);
    return failure;
}

int svg_close(struct svg_file *file, bool is_drawn)
{
    const bool is_written = !ferror(file->stream);
    int result = EXIT_SUCCESS;
    if (fclose(file->stream) != 0 || !is_written)
        result = command_failure("cannot write %s: %s", file->path, strerror(errno));
    else if (is_drawn && file->draft != NULL && claim_file_commit(file->draft) != CLAIM_OK)
        result = command_failure("%s", claim_error());
    claim_file_close(file->draft);
    return result;
}

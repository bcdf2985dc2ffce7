/* The actor as a program that knows nothing of MPI. After "return 9" it calls claim_main again. */
#include "actor.h"

#include <stdio.h>

enum { AGAIN = 9 };

claim_status actor_perform_other(const char *words, char *answer, size_t size)
{
    (void)snprintf(answer, size, "but '%s' means nothing", words);
    return CLAIM_OK;
}

int main(int argc, char **argv)
{
    int result = AGAIN;
    while (result == AGAIN)
        result = actor_main(argc, argv);
    return result;
}

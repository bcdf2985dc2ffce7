/* Usage: starter COMMAND. An activity on one core runs the command with system(). */
#include <claims.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef OWN_SYSTEM
int system(const char *command)
{
    return puts("its own") < 0 || command == NULL;
}
#endif

static void start(void *command)
{
    if (system(command) != 0)
        exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    claim_t claim;
    claim_constraint *want = claim_constraint_parse("cores(1)");
    const claim_status status = claim_invade(want, &claim);
    claim_constraint_free(want);
    return argc != 2 || status != CLAIM_OK || claim_infect(claim, start, argv[1], 0) != CLAIM_OK ||
           claim_retreat(claim) != CLAIM_OK;
}

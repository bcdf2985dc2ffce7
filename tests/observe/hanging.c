/* Usage: hanging team|finish FILE. Hangs at its second place until FILE exists. */
#include <claims.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct flag {
    char path[256];
};

static void stay(const struct flag *flag)
{
    printf("%d %d\n", getpid(), gettid());
    (void)fflush(stdout);
    while (access(flag->path, F_OK) != 0)
        usleep(10000);
}

static void late_member(void *flag)
{
    if (claim_team_rank() == 1)
        stay(flag);
    claim_barrier();
}

static void far_activity(void *flag)
{
    stay(flag);
}

static int app(int argc, char **argv)
{
    struct flag flag = {{0}};
    (void)snprintf(flag.path, sizeof flag.path, "%s", argv[argc - 1]);
    if (strcmp(argv[1], "team") == 0)
        return claim_team(late_member, &flag, sizeof flag);
    return claim_at(claim_nth_place(claim_current(), 1), far_activity, &flag, sizeof flag);
}

int main(int argc, char **argv)
{
    claim_constraint *want = claim_constraint_parse("cores(2) && places(2)");
    const int status = claim_main_with(want, argc, argv, app);
    claim_constraint_free(want);
    return status;
}

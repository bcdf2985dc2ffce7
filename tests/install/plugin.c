/* A plug-in that uses Claims inside a program that does not. */
#include <claims.h>

int plugin_run(void);

static int app(int argc, char **argv)
{
    (void)argv;
    return argc;
}

int plugin_run(void)
{
    return claim_main(0, NULL, app);
}

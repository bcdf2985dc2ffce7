/* Prints the holder of each core that has one. `claims status` takes longer than a turn lasts. */
#include "manager/client/observer.h"
#include "tests/interop/require.h"

int main(void)
{
    struct observer *observer;
    struct snapshot now;
    SUCCEEDS(observer_open(false, &observer));
    REQUIRE(observer != NULL);
    SUCCEEDS(observer_snapshot(observer, &now));
    for (unsigned core = 0; core < now.core_count; core++)
        if (now.cores[core].claim != SEEN_FREE)
            printf("%d\n", now.claims[now.cores[core].claim].process.pid);
    observer_close(observer);
    return EXIT_SUCCESS;
}

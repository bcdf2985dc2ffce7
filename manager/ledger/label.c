#include "manager/ledger/label.h"

#include <stdio.h>

struct label label_of(const char *name, pid_t pid)
{
    struct label label;
    (void)snprintf(label.text, sizeof label.text, "%s (pid %d)", name, pid);
    for (unsigned char *at = (unsigned char *)label.text; *at != '\0'; at++)
        if (*at < ' ' || *at == 0x7f)
            *at = '?';
        else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* a C1 control, in UTF-8 */
            at[0] = at[1] = '?';
    return label;
}

struct label holder_label(const struct holder *holder)
{
    return label_of(holder->profile.name, holder->id.pid);
}

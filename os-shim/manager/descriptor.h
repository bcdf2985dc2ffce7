/* Living with whatever the host program has made of its standard streams. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <unistd.h>

/* A program that has closed a stream may still print to it. Consumes `descriptor`; -1 passes. */
static inline int descriptor_above_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

/* False if writing a line would block, or raise SIGPIPE. */
static inline bool descriptor_takes_a_line(int descriptor)
{
    struct pollfd stream = {descriptor, POLLOUT, 0};
    return poll(&stream, 1, 0) > 0 && stream.revents == POLLOUT;
}

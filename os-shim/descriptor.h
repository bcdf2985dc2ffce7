/* Guards for the library's descriptors, since the program may close or reuse any of them. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

/* A program may close all descriptors, ours too, and get their numbers for files of its own. So we
 * remember which file each of ours was, and compare before each use. */
struct file_id {
    dev_t device;
    ino_t inode;
};

/* All zero if it is not open. */
static inline struct file_id descriptor_file(int descriptor)
{
    struct stat file;
    return fstat(descriptor, &file) == 0 ? (struct file_id){file.st_dev, file.st_ino}
                                         : (struct file_id){0};
}

static inline bool descriptor_is(int descriptor, struct file_id file)
{
    const struct file_id now = descriptor_file(descriptor);
    return now.inode != 0 && now.inode == file.inode && now.device == file.device;
}

static inline void descriptor_close_if(int descriptor, struct file_id file)
{
    if (descriptor_is(descriptor, file))
        close(descriptor);
}

/* Move a descriptor above 2, since a program that has closed a stream may still print to it.
 * Consumes `descriptor`, and returns -1 for -1. */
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

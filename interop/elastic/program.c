#include "interop/elastic/program.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool is_program(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    errno = EACCES;
    return S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

int program_find(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/') != NULL || *name == '\0') {
        (void)snprintf(path, PATH_MAX, "%s", name);
        return is_program(name) ? 0 : errno;
    }
    const char *folders = getenv("PATH");
    int error = ENOENT;
    for (folders = folders != NULL ? folders : "/bin:/usr/bin";; folders++) {
        const int length = (int)strcspn(folders, ":");
        (void)snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length > 0 ? "/" : "./", name);
        if (is_program(path))
            return 0;
        error = errno == EACCES ? EACCES : error;
        if (*(folders += length) == '\0')
            return error;
    }
}

static bool has_loader(int file, const ElfW(Ehdr) * header)
{
    ElfW(Phdr) segment;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (pread(file, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) ==
                sizeof segment &&
            segment.p_type == PT_INTERP)
            return true;
    return false;
}

const char *program_obstacle(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return NULL;
    if (facts.st_mode & (S_ISUID | S_ISGID))
        return facts.st_mode & S_ISUID ? "setuid" : "setgid";
    if (getxattr(path, "security.capability", NULL, 0) > 0)
        return "privileged";
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    ElfW(Ehdr) header;
    const char *obstacle = NULL;
    if (read(file, &header, sizeof header) == sizeof header &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0)
        obstacle = header.e_ident[EI_CLASS] != ELFCLASS64 ? "a 32-bit program"
                   : !has_loader(file, &header)           ? "linked statically"
                                                          : NULL;
    close(file);
    return obstacle;
}

bool program_has_openmp(const char *path)
{
    /* The end of both runtimes' names, and a variable that both read. */
    static const char name[] = "omp.so", variable[] = "OMP_WAIT_POLICY";
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat facts;
    const size_t size = fstat(file, &facts) == 0 ? (size_t)facts.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return false;
    const bool found = memmem(bytes, size, variable, strlen(variable)) != NULL ||
                       memmem(bytes, size, name, strlen(name)) != NULL;
    munmap(bytes, size);
    return found;
}

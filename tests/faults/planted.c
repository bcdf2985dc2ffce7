/* Preloaded into `claims run`, this makes it forget to release the threads that it has paused. */
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) long ptrace(enum __ptrace_request request, ...)
{
    va_list rest;
    va_start(rest, request);
    const pid_t thread = va_arg(rest, pid_t);
    void *address = va_arg(rest, void *), *data = va_arg(rest, void *);
    va_end(rest);
    return request == PTRACE_DETACH ? 0 : syscall(SYS_ptrace, request, thread, address, data);
}

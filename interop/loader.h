/* What the dynamic loader knows, for libraries that stand in for another library's functions. No
 * call here leaves an error for the program's dlerror(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

typedef void any_function(void);

/* A program or a library, as it is mapped. */
struct mapped_object {
    uintptr_t base, start, end;
    const char *path;
    const void *dynamic;
    bool defines_thread_data;
};

bool loader_find_object(uintptr_t address, struct mapped_object *out);

/* `library` is as for dlsym(). */
any_function *loader_function(void *library, const char *name);
const void *loader_data(void *library, const char *name);

/* The function that this library hides, be it in a plug-in's own scope. NULL if there is none. */
any_function *loader_hidden_function(const char *name);

/* A handle, never to be closed, of the library that holds `address`. */
void *loader_keep_library(uintptr_t address);

/* An address in the library from which `object` would import the names that `matches` accepts, if
 * this library were not in the way. 0 if it imports none. */
uintptr_t loader_find_import(const struct mapped_object *object, bool (*matches)(const char *name));

/* Whether it has thread-local variables, or uses any but those of C++'s library and of Claims. */
bool loader_uses_thread_data(const struct mapped_object *object);

/* Whether the calling thread has changed a thread-local variable of an object whose file's name
 * `matters` accepts. */
bool loader_thread_data_has_changed(bool (*matters)(const char *name));

/* The C library's dlclose(), and how many objects it has unloaded so far. */
int loader_close(void *handle);
uint64_t loader_unloaded_count(void);

/* For a call that can neither be passed on nor fail. */
__attribute__((noreturn)) void loader_give_up(const char *subject, const char *why);

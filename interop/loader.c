#include "interop/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers

void loader_give_up(const char *subject, const char *why)
{
    (void)fprintf(stderr, "%s: %s %s\n", program_invocation_short_name, subject, why);
    abort();
}

static struct mapped_object describe(const struct dl_phdr_info *info)
{
    struct mapped_object object = {info->dlpi_addr, UINTPTR_MAX, 0, info->dlpi_name, NULL, false};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        const uintptr_t start = object.base + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC)
            object.dynamic = (const void *)start;
        if (segment->p_type == PT_TLS)
            object.defines_thread_data = true;
        if (segment->p_type == PT_LOAD) {
            object.start = start < object.start ? start : object.start;
            object.end = end > object.end ? end : object.end;
        }
    }
    return object;
}

static bool holds(const struct mapped_object *object, uintptr_t address)
{
    return object->start <= address && address < object->end;
}

/* For the object that holds `address` or, if that is 0, the one after `skipped` others. */
struct object_query {
    uintptr_t address;
    unsigned skipped;
    struct mapped_object *found;
};

static int consider(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    struct object_query *query = arg;
    *query->found = describe(info);
    return query->address != 0 ? holds(query->found, query->address) : query->skipped-- == 0;
}

bool loader_find_object(uintptr_t address, struct mapped_object *out)
{
    return address != 0 && dl_iterate_phdr(consider, &(struct object_query){address, 0, out}) != 0;
}

static uintptr_t look_up(void *library, const char *name, const char *version)
{
    const void *address = version != NULL ? dlvsym(library, name, version) : dlsym(library, name);
    (void)dlerror();
    return (uintptr_t)address;
}

/* Neither in this library, nor in a libclaims-omp behind it. */
static bool is_foreign(uintptr_t address)
{
    struct mapped_object object;
    return loader_find_object(address, &object) && !holds(&object, (uintptr_t)is_foreign) &&
           !holds(&object, look_up(RTLD_NEXT, "claim_omp_is_active", NULL));
}

const void *loader_data(void *library, const char *name)
{
    return (const void *)look_up(library, name, NULL);
}

any_function *loader_function(void *library, const char *name)
{
    return (any_function *)look_up(library, name, NULL);
}

int loader_close(void *handle)
{
    return ((int (*)(void *))loader_function(RTLD_NEXT, "dlclose"))(handle);
}

static int read_unloaded_count(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = info->dlpi_subs;
    return 1;
}

uint64_t loader_unloaded_count(void)
{
    uint64_t count = 0;
    dl_iterate_phdr(read_unloaded_count, &count);
    return count;
}

static void *open_loaded(const char *path)
{
    void *handle = dlopen(*path != '\0' ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    (void)dlerror();
    return handle;
}

/* In the object and those that it needs. */
static uintptr_t look_up_from(const char *path, const char *name, const char *version)
{
    void *handle = open_loaded(path);
    if (handle == NULL)
        return 0;
    const uintptr_t address = look_up(handle, name, version);
    (void)loader_close(handle);
    return is_foreign(address) ? address : 0;
}

void *loader_keep_library(uintptr_t address)
{
    struct mapped_object object;
    return loader_find_object(address, &object) ? open_loaded(object.path) : NULL;
}

any_function *loader_hidden_function(const char *name)
{
    uintptr_t address = look_up(RTLD_NEXT, name, NULL);
    struct mapped_object object;
    /* The first object is the program, whose scope has been searched. */
    for (unsigned i = 1;
         address == 0 && dl_iterate_phdr(consider, &(struct object_query){0, i, &object}) != 0; i++)
        address = look_up_from(object.path, name, NULL);
    (void)loader_keep_library(address);
    return (any_function *)address;
}

static uintptr_t dynamic_value(const struct mapped_object *object, long tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

/* The loader adds the base to some entries and not to others, depending on the architecture. */
static const void *dynamic_table(const struct mapped_object *object, long tag)
{
    const uintptr_t value = dynamic_value(object, tag);
    return (const void *)(value == 0 || holds(object, value) ? value : object->base + value);
}

static const char *needed_version(const struct mapped_object *object, size_t symbol)
{
    const ElfW(Half) *versions = dynamic_table(object, DT_VERSYM);
    const char *file = versions != NULL ? dynamic_table(object, DT_VERNEED) : NULL;
    for (uintptr_t files = dynamic_value(object, DT_VERNEEDNUM); file && files > 0; files--) {
        const ElfW(Verneed) *need = (const void *)file;
        const char *at = file + need->vn_aux;
        for (unsigned i = 0; i < need->vn_cnt; i++) {
            const ElfW(Vernaux) *version = (const void *)at;
            if (version->vna_other == versions[symbol])
                return (const char *)dynamic_table(object, DT_STRTAB) + version->vna_name;
            at += version->vna_next;
        }
        file += need->vn_next;
    }
    return NULL;
}

/* Where an import is bound already, that tells best: a library loaded since then may come earlier
 * in the order of search. */
uintptr_t loader_find_import(const struct mapped_object *object, bool (*matches)(const char *name))
{
    static const long tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    uintptr_t by_search = 0;
    for (size_t k = 0; k < sizeof tables / sizeof *tables; k++) {
        const ElfW(Rela) *imports = dynamic_table(object, tables[k][0]);
        const size_t count = dynamic_value(object, tables[k][1]) / sizeof *imports;
        for (size_t i = 0; i < count; i++) {
            const size_t symbol = ELF64_R_SYM(imports[i].r_info);
            const char *name = names + symbols[symbol].st_name;
            if (symbol == 0 || symbols[symbol].st_shndx != SHN_UNDEF || !matches(name))
                continue;
            const uintptr_t bound = *(const uintptr_t *)(object->base + imports[i].r_offset);
            if (!holds(object, bound) && is_foreign(bound))
                return bound;
            const char *version = needed_version(object, symbol);
            if (by_search == 0 && !is_foreign(by_search = look_up(RTLD_NEXT, name, version)))
                by_search = look_up_from(object->path, name, version);
        }
    }
    return by_search;
}

bool loader_uses_thread_data(const struct mapped_object *object)
{
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const ElfW(Rela) *imports = dynamic_table(object, DT_RELA);
    const size_t count = dynamic_value(object, DT_RELASZ) / sizeof *imports;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(imports[i].r_info)];
        const char *name = names + symbol->st_name;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS &&
            strncmp(name, "_ZSt", strlen("_ZSt")) != 0 &&
            strncmp(name, "claim_private_", strlen("claim_private_")) != 0)
            return true;
    }
    return object->defines_thread_data;
}

static int compare_thread_data(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    bool (*const *matters)(const char *name) = arg;
    const char *data = info->dlpi_tls_data;
    if (data == NULL || !(*matters)(basename(info->dlpi_name)))
        return false;
    const ElfW(Phdr) *segment = info->dlpi_phdr;
    while (segment->p_type != PT_TLS)
        segment++;
    const char *image = (const char *)(info->dlpi_addr + segment->p_vaddr);
    for (size_t i = 0; i < segment->p_memsz; i++)
        if (data[i] != (i < segment->p_filesz ? image[i] : 0))
            return true;
    return false;
}

bool loader_thread_data_has_changed(bool (*matters)(const char *name))
{
    return dl_iterate_phdr(compare_thread_data, &matters) != 0;
}

// NOLINTEND(performance-no-int-to-ptr)

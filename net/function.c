/* An exported function is its object's key << 32 | its offset there. The key is a hash of the
 * object's build id, or of its code if it has none, so another build is never mistaken for it. */
#include "net/function.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/lock.h"
#include "net/host.h"

#include <claims/function.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

enum { MOST_OBJECTS = 256 };

/* Stands for code in no object, as from a JIT. No import finds it. */
enum { IN_NO_OBJECT = 1 };

struct loaded_object {
    uint32_t key;
    uintptr_t base, code_begin, code_end;
};

/* The program and this library, which stay loaded. */
static struct loaded_object lasting[2];
static pthread_once_t lasting_once = PTHREAD_ONCE_INIT;

/* Others whose functions have been sent or received since the last dlclose(). */
static struct loaded_object known[MOST_OBJECTS];
static unsigned known_count;
static unsigned long long known_unloads;

static void forget_parent(void)
{
    known_count = 0;
}

PROCESS_LOCK(known_lock, forget_parent);

/* By key, or by an address if the key is 0. With neither, the first object: the program. */
struct object_search {
    uint32_t key;
    uintptr_t address;
    struct loaded_object found;
};

static uint32_t key_of(const unsigned char *bytes, size_t size)
{
    const uint32_t hash = (uint32_t)hash_bytes(HASH_SEED, bytes, size);
    return hash != 0 ? hash : 1;
}

static const unsigned char *at_address(uintptr_t address)
{
    return (const unsigned char *)address; // NOLINT(performance-no-int-to-ptr)
}

static uint32_t build_id_key(const unsigned char *notes, size_t size, size_t align)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + at, sizeof note);
        const size_t text = (at + sizeof note + note.n_namesz + align - 1) / align * align;
        if (note.n_type == NT_GNU_BUILD_ID && text + note.n_descsz <= size)
            return key_of(notes + text, note.n_descsz);
        at = (text + note.n_descsz + align - 1) / align * align;
    }
    return 0;
}

static struct loaded_object describe(const struct dl_phdr_info *info)
{
    struct loaded_object object = {.base = info->dlpi_addr, .code_begin = UINTPTR_MAX};
    size_t first_code_size = 0;
    for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        const uintptr_t begin = info->dlpi_addr + each->p_vaddr;
        if (each->p_type == PT_NOTE && object.key == 0)
            object.key = build_id_key(at_address(begin), each->p_memsz, each->p_align == 8 ? 8 : 4);
        if (each->p_type != PT_LOAD || !(each->p_flags & PF_X))
            continue;
        if (first_code_size == 0) {
            object.code_begin = begin;
            first_code_size = each->p_memsz;
        }
        object.code_end = begin + each->p_memsz;
    }
    if (object.key == 0)
        object.key = key_of(at_address(object.code_begin), first_code_size);
    return object;
}

static bool matches(const struct loaded_object *object, const struct object_search *search)
{
    if (search->key != 0)
        return object->key == search->key;
    return search->address == 0 ||
           (object->code_begin <= search->address && search->address < object->code_end);
}

static int consider(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    struct object_search *search = arg;
    search->found = describe(info);
    return matches(&search->found, search);
}

static inline bool find_among(const struct loaded_object *objects, unsigned count,
                              struct object_search *search)
{
    for (unsigned i = 0; i < count; i++) {
        if (matches(&objects[i], search)) {
            search->found = objects[i];
            return true;
        }
    }
    return false;
}

static void describe_lasting(void)
{
    const uintptr_t addresses[] = {0, (uintptr_t)describe_lasting};
    for (unsigned i = 0; i < 2; i++) {
        struct object_search search = {.address = addresses[i]};
        dl_iterate_phdr(consider, &search);
        lasting[i] = search.found;
    }
}

static int count_unloads(struct dl_phdr_info *info, size_t size, void *out)
{
    (void)size;
    *(unsigned long long *)out = info->dlpi_subs;
    return 1;
}

static __attribute__((noinline)) bool find_in_others(struct object_search *search)
{
    process_lock(&known_lock);
    const unsigned long long before = known_unloads;
    dl_iterate_phdr(count_unloads, &known_unloads);
    if (known_unloads != before)
        known_count = 0;
    const bool is_known = find_among(known, known_count, search);
    const bool is_new = !is_known && dl_iterate_phdr(consider, search) != 0;
    if (is_new && known_count < MOST_OBJECTS)
        known[known_count++] = search->found;
    process_unlock(&known_lock);
    return is_known || is_new;
}

static inline bool find(struct object_search *search)
{
    pthread_once(&lasting_once, describe_lasting);
    return find_among(lasting, 2, search) || find_in_others(search);
}

uint32_t function_program_key(void)
{
    pthread_once(&lasting_once, describe_lasting);
    return lasting[0].key;
}

uint32_t function_library_key(void)
{
    pthread_once(&lasting_once, describe_lasting);
    return lasting[1].key;
}

uint64_t function_export(any_fn *fn)
{
    if (fn == NULL || host_count() == 1)
        return (uintptr_t)fn;
    struct object_search search = {.address = (uintptr_t)fn};
    if (!find(&search))
        return IN_NO_OBJECT;
    return (uint64_t)search.found.key << 32 | (uint32_t)(search.address - search.found.base);
}

any_fn *function_import(uint64_t exported)
{
    struct object_search search = {.key = (uint32_t)(exported >> 32)};
    uintptr_t address = exported;
    if (exported != 0 && host_count() > 1) {
        if (search.key == 0 || !find(&search)) {
            error_record("a function was sent to rank %u, which has not loaded the same build of "
                         "the library that holds it",
                         host_self());
            return NULL;
        }
        address = search.found.base + (uint32_t)exported;
    }
    return (any_fn *)address; // NOLINT(performance-no-int-to-ptr)
}

claim_status claim_function_export(claim_any_fn *fn, claim_function *out)
{
    if (fn == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "claim_function_export needs a function and a handle to set");
    const uint64_t exported = function_export(fn);
    if (exported == IN_NO_OBJECT)
        return FAIL(CLAIM_INVALID, "the function is in no program or shared library, so other "
                                   "ranks cannot find it");
    out->id = exported;
    return CLAIM_OK;
}

claim_status claim_function_import(claim_function function, claim_any_fn **out)
{
    if (function.id == 0 || out == NULL)
        return FAIL(CLAIM_INVALID, "claim_function_import needs a handle and a pointer to set");
    *out = function_import(function.id);
    return *out != NULL ? CLAIM_OK : CLAIM_INVALID;
}

/* A manager with a clock of its own, and actors that speak to it as clients do. No processes, so a
 * test can be several users, and can let half a minute pass in no time. */
#pragma once

#include "base/error.h"
#include "manager/ledger/manager.h"

#include <criterion/criterion.h>

enum answer { UNANSWERED, GRANTED, REFUSED };

struct actor {
    struct peer peer;
    struct shared_page *shared_page;
    uint64_t id;        /* of the lease that it last opened */
    enum answer answer; /* to its last request */
    core_word cores, tiles;
    unsigned times_told;
    unsigned available; /* by its last refusal */
    unsigned percent;   /* of a core, that it uses */
    int64_t cpu_ns, counted_until;
    uint32_t answered_futex_word;
    bool is_silent;
    char text[ERROR_CAPACITY]; /* its last refusal, or whom it waits for */
};

extern struct manager stage;

/* At most 64 cores. */
void stage_open(unsigned tiles, unsigned cores_each);
void stage_close(void);
void let_pass(int64_t ns);

struct actor *actor_of(uid_t user);
struct actor *actor_saying_it_holds(uid_t user, core_word cores); /* in its greeting */
struct actor *actor_in_mask(const char *cpus);
struct actor *rank_among(unsigned ranks);

enum answer invade(struct actor *actor, const char *want);
enum answer request(struct actor *actor, const char *want); /* sticky */
enum answer request_anywhere(struct actor *actor, const char *want);
enum answer reinvade(struct actor *actor, const char *want);
void tell(struct actor *actor, enum wire_type type);
void mark_released(struct actor *actor, unsigned core, bool idle);
void tell_released(struct actor *actor);
void give_back(struct actor *actor, unsigned core, bool idle); /* both of those */
void want_more(struct actor *actor, unsigned tile);

/* From now on it uses that much CPU time, and reports it when asked. Others count as busy. */
void use_cpu(struct actor *actor, unsigned percent);

/* Why the manager refuses, or "". */
const char *revoke_as(uid_t user, pid_t pid);

/* Accept every offer, and give back what is recalled. */
void obey(struct actor *actor);

unsigned held(const struct actor *actor);
bool is_unsettled(const struct actor *actor);
core_word noticed(const struct actor *actor, enum notice notice);
core_word in_state(const struct actor *actor, enum handover_state state);

#define expect_text(text, part)                                                                    \
    cr_expect_not_null(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

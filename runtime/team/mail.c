/* A letter and its recipient's next call are the two sides of a Dekker handshake: the sender pushes
 * and then reads `calls`, and the recipient writes `calls` and then reads `arrived`. So one of them
 * sees that the two do not belong together. */
#include "runtime/team/mail.h"

#include "base/handle.h"
#include "base/lock.h"
#include "base/sanitizer.h"
#include "base/spin.h"
#include "net/host.h"
#include "net/link.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/wait.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/schedule/wake.h"

#include <stdlib.h>

/* A few microseconds of nothing but polling, which is how long most letters take. */
enum { EAGER_POLLS = 64 };

/* Tags from here on are those of mail_meet_place(). */
enum { FIRST_PLACE_TAG = 1 << 30, TAGS_OF_A_PHASE = 32 };

#define NOWHERE SIZE_MAX

/* The head of a packet. One that tells of a failure has the error message as its body. */
struct letter_head {
    uint64_t claim_id;
    uint32_t serial;
    claim_status failure;
    struct letter_address address;
    size_t offset; /* where the body lands, or NOWHERE */
};

/* What came before its team was open here, or after. */
struct early_letter {
    struct letter_head envelope;
    unsigned host;
    struct letter *letter;
    struct early_letter *next;
};

/* Of the last team of a claim that was closed here. */
struct closed_team {
    uint64_t claim_id;
    uint32_t serial;
};

enum { CLOSED_TEAMS = 256 };

static LIST_HEAD(, team) open_teams;
static struct early_letter *early_letters;
static struct closed_team closed_teams[CLOSED_TEAMS];

static void forget_parent(void)
{
    LIST_INIT(&open_teams);
    early_letters = NULL;
}

PROCESS_LOCK(post_lock, forget_parent);

static void on_packet(struct packet *packet);

uint32_t call_purpose(const char *name, uint64_t first, uint64_t second)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = 0;
    for (; *name != 0; name++)
        hash = hash * 31 + (unsigned char)*name;
    hash = (hash ^ first ^ first >> 32) * odd;
    hash = (hash ^ hash >> 29 ^ second ^ second >> 32) * odd;
    return (uint32_t)(hash >> 32);
}

static void wake(const struct team_member *member)
{
    struct worker *worker = atomic_load(&member->worker);
    if (worker != NULL)
        worker_wake(worker);
}

/* True for the team's first failure. */
static bool fail_here(struct team *team, claim_status status, const char *why)
{
    if (atomic_exchange(&team->mail.has_failed, true))
        return false;
    memcpy(team->mail.why, why, strnlen(why, ERROR_CAPACITY - 1));
    atomic_store(&team->mail.failure, status);
    atomic_store(&team->broken, true);
    for (unsigned rank = 0; rank < team->count; rank++)
        wake(&team->members[rank]);
    return true;
}

static void tell_failure(unsigned host, uint64_t claim_id, uint32_t serial, claim_status status,
                         const char *why)
{
    const struct letter_head envelope = {claim_id, serial, status, .offset = NOWHERE};
    link_send(host, on_packet, &envelope, sizeof envelope,
              (struct payload){why, strlen(why) + 1, NULL});
}

static void tell_other_hosts(const struct team_hosts *across, claim_status status, const char *why)
{
    for (unsigned i = 0; across != NULL && i < across->host_count; i++)
        if (i != across->own_index)
            tell_failure(across->hosts[i], across->claim_id, across->serial, status, why);
}

static void fail_everywhere(struct team *team, claim_status status, const char *why)
{
    if (fail_here(team, status, why))
        tell_other_hosts(team->across, status, why);
}

/* The same for a member, which keeps the team's finish open. A failure that is already there, as of
 * a member that left the others waiting, is the cause that the other hosts must report. */
static void fail_as_member(struct team *team, claim_status status, const char *why)
{
    if (!fail_here(team, status, why))
        return;
    scope_peek_failure(team->finish, &status, &why);
    tell_other_hosts(team->across, status, why);
}

claim_status call_fail(const struct team_call *call, claim_status status)
{
    struct team *team = call->member->team;
    fail_as_member(team, status, claim_error());
    const claim_status first = atomic_load(&team->mail.failure);
    if (first != CLAIM_OK)
        status = FAIL(first, "%s", team->mail.why);
    scope_fail(team->finish, status, claim_error());
    /* Bytes land under this lock, and not in a broken team. So none do after this call. */
    atomic_store(&team->broken, true);
    process_lock(&post_lock);
    process_unlock(&post_lock);
    return status;
}

static bool disagrees(const struct member_mailbox *box, const struct letter_address *address)
{
    if (atomic_load(&box->calls) < address->number)
        return false;
    const uint64_t known = atomic_load_explicit(&box->purposes[address->number % REMEMBERED_CALLS],
                                                memory_order_relaxed);
    return known >> 32 == (uint32_t)address->number && (uint32_t)known != address->purpose;
}

static void deliver(struct team_member *to, uint32_t run, struct letter *letter)
{
    const struct letter_address address = letter->address;
    struct member_mailbox *box = &to->mailbox;
    if (atomic_load(&to->runs) != run) {
        free(letter);
        fail_everywhere(to->team, CLAIM_INVALID, TEAM_MEMBER_RETURNED);
        return;
    }
    note_release(letter);
    letter->next = atomic_load_explicit(&box->arrived, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&box->arrived, &letter->next, letter))
        continue;
    if (disagrees(box, &address))
        fail_everywhere(to->team, CLAIM_INVALID, TEAM_MEMBERS_DISAGREE);
    else if (atomic_load(&to->runs) != run && atomic_load(&box->arrived) != NULL)
        fail_everywhere(to->team, CLAIM_INVALID, TEAM_MEMBER_RETURNED);
    wake(to);
}

claim_status call_begin(struct team_call *call, const char *name, uint32_t purpose)
{
    struct team_member *member = running_member(this_worker);
    if (member == NULL)
        return FAIL(CLAIM_INVALID, "%s was called by an activity that is no member of a team",
                    name);
    struct member_mailbox *box = &member->mailbox;
    const uint64_t number = atomic_load_explicit(&box->calls, memory_order_relaxed) + 1;
    *call = (struct team_call){member, number, purpose};
    if (atomic_load_explicit(&member->team->broken, memory_order_relaxed)) {
        error_record("an earlier barrier or all-reduce of this team failed");
        return call_fail(call, CLAIM_INVALID);
    }
    atomic_store_explicit(&box->purposes[number % REMEMBERED_CALLS], number << 32 | purpose,
                          memory_order_relaxed); /* the next store publishes it */
    atomic_store(&box->calls, number);
    mailbox_sort(box);
    for (const struct letter *letter = box->sorted; letter != NULL; letter = letter->next)
        if (letter->address.number == number && letter->address.purpose != purpose)
            return call_fail(call, FAIL(CLAIM_INVALID, "%s", TEAM_MEMBERS_DISAGREE));
    return CLAIM_OK;
}

void mail_member_ends(struct team_member *member)
{
    struct member_mailbox *box = &member->mailbox;
    atomic_store_explicit(&box->calls, 0, memory_order_relaxed);
    mailbox_sort(box);
    if (box->sorted == NULL)
        return;
    mailbox_clear(box);
    fail_as_member(member->team, CLAIM_INVALID, TEAM_MEMBER_RETURNED);
}

struct letter *letter_create(size_t size)
{
    struct letter *letter = size < PTRDIFF_MAX / 2 ? malloc(sizeof *letter + size) : NULL;
    if (letter == NULL) {
        error_record("there is no memory for a message of %zu bytes", size);
        return NULL;
    }
    letter->size = size;
    letter->bytes = letter->room;
    return letter;
}

/* The place of a rank in a team across hosts. */
static claim_place place_of_rank(const struct team_hosts *across, unsigned rank)
{
    unsigned low = 0, high = across->place_count;
    while (high - low > 1) {
        const unsigned middle = (low + high) / 2;
        if (across->first_ranks[middle] <= rank)
            low = middle;
        else
            high = middle;
    }
    return across->places[low];
}

static int compare_places(const void *left, const void *right)
{
    const uint64_t a = ((const struct place_ranks *)left)->place.id;
    const uint64_t b = ((const struct place_ranks *)right)->place.id;
    return (a > b) - (a < b);
}

/* Each place of the team with its ranks, sorted by id. Entry 0 has their number as its count. */
static const struct place_ranks *directory_of(struct team *team)
{
    struct place_ranks *known = atomic_load(&team->mail.directory);
    if (known != NULL)
        return known;
    const struct team_hosts *across = team->across;
    struct place_ranks *made =
        calloc((across != NULL ? across->place_count : team->count) + 1, sizeof *made);
    if (made == NULL)
        return NULL;
    for (unsigned i = 0; across != NULL && i < across->place_count; i++)
        made[++made->count] =
            (struct place_ranks){across->places[i], across->first_ranks[i],
                                 across->first_ranks[i + 1] - across->first_ranks[i]};
    for (unsigned rank = 0; across == NULL && rank < team->count;
         rank += team->members[rank].place_size)
        made[++made->count] = (struct place_ranks){place_handle(team->members[rank].message.place),
                                                   rank, team->members[rank].place_size};
    qsort(made + 1, made->count, sizeof *made, compare_places);
    if (atomic_compare_exchange_strong(&team->mail.directory, &known, made))
        return made;
    free(made);
    return known;
}

claim_status mail_ranks_at(const struct team_call *call, claim_place place, struct place_ranks *out)
{
    const struct place_ranks *directory = directory_of(call->member->team);
    if (directory == NULL)
        return call_fail(call, FAIL_NO_MEMORY("the list of a team's places"));
    const struct place_ranks *found = bsearch(&(struct place_ranks){.place = place}, directory + 1,
                                              directory->count, sizeof *found, compare_places);
    if (found == NULL)
        return call_fail(call, FAIL(CLAIM_NO_SUCH_PLACE, "a place has no member in this team"));
    *out = *found;
    return CLAIM_OK;
}

/* The members of a place are side by side, but a host's places may be in any order. */
static struct team_member *member_at(const struct team *team, unsigned rank)
{
    struct team_member *first = team->members;
    while (rank - first->public_rank >= first->place_size)
        first += first->place_size;
    return first + (rank - first->public_rank);
}

static void accept(struct team *team, const struct letter_head *envelope, struct letter *letter)
{
    if (letter == NULL) {
        fail_everywhere(team, CLAIM_NO_MEMORY, "there is no memory for a message of a team");
    } else if (envelope->failure != CLAIM_OK) {
        fail_here(team, envelope->failure, letter->bytes);
        free(letter);
    } else {
        letter->address = envelope->address;
        deliver(member_at(team, envelope->address.to), team->mail.run, letter);
    }
}

static void refuse(unsigned host, const struct letter_head *envelope, struct letter *letter,
                   claim_status status, const char *why)
{
    if (envelope->failure == CLAIM_OK)
        tell_failure(host, envelope->claim_id, envelope->serial, status, why);
    free(letter);
}

static void keep_for_later(unsigned host, const struct letter_head *envelope, struct letter *letter)
{
    const struct closed_team *closed = &closed_teams[envelope->claim_id % CLOSED_TEAMS];
    if (local_claim_find(envelope->claim_id) == NULL ||
        (closed->claim_id == envelope->claim_id &&
         (int32_t)(envelope->serial - closed->serial) <= 0)) {
        refuse(host, envelope, letter, CLAIM_INVALID, TEAM_MEMBER_RETURNED);
        return;
    }
    struct early_letter *early = malloc(sizeof *early);
    if (early == NULL) {
        refuse(host, envelope, letter, CLAIM_NO_MEMORY, "there is no memory for a message");
        return;
    }
    *early = (struct early_letter){*envelope, host, letter, early_letters};
    early_letters = early;
}

static void on_packet(struct packet *packet)
{
    const struct letter_head *envelope = packet->head;
    const bool lands = envelope->offset != NOWHERE;
    struct letter *letter = letter_create(lands ? 0 : packet->body_size);
    if (letter != NULL && !lands)
        packet_take_body(packet, letter->bytes);
    process_lock(&post_lock);
    struct team *team = NULL;
    LIST_FOREACH (team, &open_teams, mail.link)
        if (team->mail.claim_id == envelope->claim_id && team->mail.serial == envelope->serial)
            break;
    if (team != NULL && lands && !atomic_load(&team->broken))
        packet_take_body(packet,
                         (char *)member_at(team, envelope->address.to)->values + envelope->offset);
    if (team != NULL)
        accept(team, envelope, letter);
    else
        keep_for_later(packet->from, envelope, letter);
    process_unlock(&post_lock);
}

void mail_open(struct team *team)
{
    struct team_mail *mail = &team->mail;
    free(atomic_exchange(&mail->directory, NULL));
    mail->claim_id = team->across->claim_id;
    mail->serial = team->across->serial;
    mail->run = atomic_load(&team->members[team->root].runs);
    process_lock(&post_lock);
    LIST_INSERT_HEAD(&open_teams, team, mail.link);
    for (struct early_letter **link = &early_letters; *link != NULL;) {
        struct early_letter *early = *link;
        const struct letter_head *envelope = &early->envelope;
        if (envelope->claim_id != mail->claim_id && local_claim_find(envelope->claim_id) != NULL) {
            link = &early->next;
            continue;
        }
        *link = early->next;
        if (envelope->claim_id == mail->claim_id && envelope->serial == mail->serial)
            accept(team, envelope, early->letter);
        else
            refuse(early->host, envelope, early->letter, CLAIM_INVALID, TEAM_MEMBER_RETURNED);
        free(early);
    }
    process_unlock(&post_lock);
}

void mail_close(struct team *team)
{
    process_lock(&post_lock);
    LIST_REMOVE(team, mail.link);
    closed_teams[team->mail.claim_id % CLOSED_TEAMS] =
        (struct closed_team){team->mail.claim_id, team->mail.serial};
    process_unlock(&post_lock);
}

/* The member of a rank if it is on this host. Otherwise NULL, with its host. */
static struct team_member *find_rank(const struct team *team, unsigned rank, unsigned *host)
{
    if (team->across == NULL)
        return &team->members[rank];
    *host = handle_host(place_of_rank(team->across, rank).id);
    return *host == host_self() ? member_at(team, rank) : NULL;
}

/* What `body` has to free is a letter with its bytes. Otherwise they are lent. */
static claim_status dispatch(const struct team_call *call, unsigned to, unsigned tag,
                             struct payload body, size_t offset)
{
    const struct team_member *self = call->member;
    const struct letter_address address = {call->number, call->purpose, self->public_rank, to, tag};
    unsigned host = 0;
    struct team_member *member = find_rank(self->team, to, &host);
    if (member == NULL) {
        const struct team_hosts *across = self->team->across;
        const struct letter_head envelope = {across->claim_id, across->serial, CLAIM_OK, address,
                                             offset};
        link_send(host, on_packet, &envelope, sizeof envelope, body);
        return CLAIM_OK;
    }
    struct letter *letter = body.to_free != NULL ? body.to_free : letter_create(0);
    if (letter == NULL)
        return call_fail(call, CLAIM_NO_MEMORY);
    if (offset != NOWHERE) {
        memcpy((char *)member->values + offset, body.bytes, body.size);
    } else {
        letter->bytes = (char *)body.bytes;
        letter->size = body.size;
    }
    letter->address = address;
    deliver(member, atomic_load_explicit(&self->runs, memory_order_relaxed), letter);
    return CLAIM_OK;
}

claim_status mail_send(const struct team_call *call, unsigned to, unsigned tag,
                       struct letter *letter)
{
    if (letter == NULL)
        return call_fail(call, CLAIM_NO_MEMORY);
    return dispatch(call, to, tag, (struct payload){letter->bytes, letter->size, letter}, NOWHERE);
}

claim_status mail_send_copy(const struct team_call *call, unsigned to, unsigned tag,
                            const void *bytes, size_t size)
{
    struct letter *letter = letter_create(size);
    if (letter != NULL && size > 0)
        memcpy(letter->bytes, bytes, size);
    return mail_send(call, to, tag, letter);
}

claim_status mail_lend(const struct team_call *call, unsigned to, unsigned tag, const void *bytes,
                       size_t size)
{
    return dispatch(call, to, tag, (struct payload){bytes, size, NULL}, NOWHERE);
}

claim_status mail_put(const struct team_call *call, unsigned to, unsigned tag, const void *bytes,
                      size_t size, size_t offset)
{
    return dispatch(call, to, tag, (struct payload){bytes, size, NULL}, offset);
}

struct awaited_letter {
    const struct team_call *call;
    unsigned from, tag;
    struct letter *found;
};

static void take_awaited(struct awaited_letter *awaited)
{
    struct member_mailbox *box = &awaited->call->member->mailbox;
    mailbox_sort(box);
    for (struct letter **link = &box->sorted; *link != NULL; link = &(*link)->next) {
        const struct letter_address *address = &(*link)->address;
        if (address->from == awaited->from && address->tag == awaited->tag &&
            address->number == awaited->call->number) {
            awaited->found = *link;
            *link = awaited->found->next;
            return;
        }
    }
}

static bool wait_is_over(void *arg)
{
    struct awaited_letter *awaited = arg;
    const struct team_member *member = awaited->call->member;
    if (awaited->found == NULL && atomic_load(&member->mailbox.arrived) != NULL)
        take_awaited(awaited);
    return awaited->found != NULL || atomic_load(&member->team->broken);
}

claim_status mail_receive(const struct team_call *call, unsigned from, unsigned tag,
                          struct letter **out)
{
    struct awaited_letter awaited = {call, from, tag, NULL};
    take_awaited(&awaited);
    for (int polls = workers_spin ? EAGER_POLLS : 0; polls > 0 && !wait_is_over(&awaited); polls--)
        if (!link_poll())
            spin_pause();
    if (awaited.found == NULL) {
        const struct local_claim *local = call->member->team->finish->team;
        wait_graph_expect(wait_id_of_meeting(atomic_load(&local->id), (uint32_t)call->number));
        worker_wait(this_worker, wait_is_over, &awaited, NULL);
        wait_graph_expect(0);
    }
    *out = NULL;
    if (awaited.found == NULL)
        return call_fail(call, FAIL(CLAIM_INVALID, "%s", TEAM_MEMBER_RETURNED));
    if (awaited.found->address.purpose != call->purpose) {
        free(awaited.found);
        return call_fail(call, FAIL(CLAIM_INVALID, "%s", TEAM_MEMBERS_DISAGREE));
    }
    *out = awaited.found;
    return CLAIM_OK;
}

claim_status mail_receive_into(const struct team_call *call, unsigned from, unsigned tag,
                               void *into, size_t size)
{
    struct letter *letter = NULL;
    claim_status status = mail_receive(call, from, tag, &letter);
    if (letter != NULL && letter->size != size)
        status = call_fail(call, FAIL(CLAIM_INVALID, "%s", TEAM_MEMBERS_DISAGREE));
    else if (letter != NULL && size > 0)
        memcpy(into, letter->bytes, size);
    free(letter);
    return status;
}

/* A dissemination barrier: in round r, a member hears from the one 2^r before it. */
claim_status mail_meet_place(const struct team_call *call, unsigned phase)
{
    const struct team_member *self = call->member;
    const unsigned own = self->place_rank, size = self->place_size;
    const unsigned first = self->public_rank - own;
    unsigned tag = FIRST_PLACE_TAG + phase * TAGS_OF_A_PHASE;
    claim_status status = CLAIM_OK;
    for (unsigned distance = 1; distance < size && status == CLAIM_OK; distance *= 2, tag++) {
        status = mail_send_copy(call, first + (own + distance) % size, tag, NULL, 0);
        if (status == CLAIM_OK)
            status = mail_receive_into(call, first + (own + size - distance) % size, tag, NULL, 0);
    }
    return status;
}

#include "runtime/team/delivery.h"

#include "base/lock.h"
#include "net/host.h"
#include "net/link.h"

#include <stdlib.h>

/* A packet for one of these tells of a failure: its tag is the status, and its body the error
 * message. A host that no longer has the team leaves it to the recipient to tell the others. */
enum { TO_ALL_HERE = INT32_MAX - 1, TO_ALL_HOSTS };

struct letter_head {
    uint64_t claim_id;
    uint32_t serial;
    unsigned to;
    struct letter_address address;
};

_Static_assert(sizeof(struct letter_head) == LETTER_HEAD_BYTES, "senders count on it");

struct early_letter {
    struct letter_head head;
    struct letter *letter; /* NULL if there was no memory for it */
    struct early_letter *next;
};

/* Where the letters for a claim's teams arrive on this host. */
struct claim_inbox {
    bool has_opened;
    uint32_t serial, run;        /* of the last team that was opened */
    struct team *team;           /* NULL once it is closed */
    struct first_failure answer; /* to a letter that comes then, if that team had a failure */
    struct early_letter *early;
    bool has_lost_early;  /* there was no memory to keep one, */
    uint32_t lost_serial; /* which was for this team */
};

PROCESS_LOCK(inbox_lock, NULL);

_Thread_local struct awaited_letter *awaited_by_thread __attribute__((tls_model("initial-exec")));

static void on_packet(struct packet *packet);

static void tell_failure(unsigned host, struct letter_head head, claim_status status,
                         const char *why)
{
    head.address.tag = status;
    if (host != host_self())
        link_send(host, on_packet, &head, sizeof head,
                  (struct payload){why, strlen(why) + 1, NULL});
}

/* True for the first failure. */
static bool fail_here(struct team *team, claim_status status, const char *why)
{
    const bool is_first = first_failure_keep(&team->failure.of_calls, status, why);
    if (is_first)
        team_break(team);
    return is_first;
}

void team_fail(struct team *team, claim_status status, const char *why)
{
    const struct team_roster *roster = team->across;
    if (!fail_here(team, status, why) || roster == NULL)
        return;
    team_failure_peek_cause(&team->failure, &status, &why);
    const struct letter_head head = {roster->claim_id, roster->serial, TO_ALL_HERE, {0}};
    for (unsigned i = 0; i < roster->host_count; i++)
        tell_failure(roster->hosts[i].host, head, status, why);
}

void deliver_here(struct team_member *to, uint32_t run, struct letter *letter)
{
    mailbox_push(&to->mailbox, letter);
    if (atomic_load(&to->runs) != run && atomic_load(&to->mailbox.arrived) != NULL)
        team_fail(to->team, CLAIM_INVALID, TEAM_MEMBER_RETURNED);
    member_wake(to);
}

void deliver_to_host(const struct team *team, unsigned host, unsigned to,
                     const struct letter_address *address, struct payload body)
{
    const struct letter_head head = {team->across->claim_id, team->across->serial, to, *address};
    link_send(host, on_packet, &head, sizeof head, body);
}

struct claim_inbox *delivery_create_inbox(void)
{
    return calloc(1, sizeof(struct claim_inbox));
}

/* Under the lock, as are the next few. NULL if the claim has no part here. */
static struct claim_inbox *find_inbox(uint64_t claim_id)
{
    const struct local_claim *local = local_claim_find(claim_id);
    return local != NULL ? local->inbox : NULL;
}

static const char NO_MEMORY[] = "there is no memory for a message of a team";

static void accept(const struct claim_inbox *inbox, const struct letter_head *head,
                   struct letter *letter)
{
    if (letter == NULL) {
        team_fail(inbox->team, CLAIM_NO_MEMORY, NO_MEMORY);
    } else if (head->to == TO_ALL_HERE) {
        fail_here(inbox->team, (claim_status)head->address.tag, letter->bytes);
        free(letter);
    } else if (head->to == TO_ALL_HOSTS) {
        team_fail(inbox->team, (claim_status)head->address.tag, letter->bytes);
        free(letter);
    } else {
        deliver_here(&inbox->team->members[head->to], inbox->run, letter);
    }
}

static void keep_for_later(struct claim_inbox *inbox, const struct letter_head *head,
                           struct letter *letter)
{
    struct early_letter *early = malloc(sizeof *early);
    if (early != NULL) {
        *early = (struct early_letter){*head, letter, inbox->early};
        inbox->early = early;
        return;
    }
    free(letter);
    if (!inbox->has_lost_early || (int32_t)(head->serial - inbox->lost_serial) > 0)
        inbox->lost_serial = head->serial;
    inbox->has_lost_early = true;
}

static void route(unsigned from, const struct letter_head *head, struct letter *letter)
{
    struct claim_inbox *inbox = find_inbox(head->claim_id);
    claim_status status = CLAIM_INVALID;
    const char *why = TEAM_MEMBER_RETURNED;
    if (inbox != NULL && inbox->team != NULL && head->serial == inbox->serial) {
        accept(inbox, head, letter);
        return;
    }
    if (inbox != NULL && inbox->has_opened && (int32_t)(head->serial - inbox->serial) <= 0) {
        first_failure_peek(&inbox->answer, &status, &why);
    } else if (inbox != NULL) {
        keep_for_later(inbox, head, letter);
        return;
    }
    free(letter);
    if (head->to < TO_ALL_HERE)
        tell_failure(from, (struct letter_head){head->claim_id, head->serial, TO_ALL_HOSTS, {0}},
                     status, why);
}

void team_fail_to_start(uint64_t claim_id, uint32_t serial, claim_status status, const char *why)
{
    const struct letter_head head = {claim_id, serial, TO_ALL_HERE, {.tag = status}};
    for (unsigned host = 0; host < host_count(); host++)
        tell_failure(host, head, status, why);
    const size_t size = strlen(why) + 1;
    struct letter *letter = letter_create(size);
    if (letter != NULL)
        memcpy(letter->bytes, why, size);
    process_lock(&inbox_lock);
    route(host_self(), &head, letter);
    process_unlock(&inbox_lock);
}

static bool is_awaited(const struct awaited_letter *awaited, const struct letter_head *head)
{
    if (awaited == NULL || awaited->has_come)
        return false;
    const struct team_roster *roster = awaited->member->team->across;
    return roster != NULL && head->claim_id == roster->claim_id && head->serial == roster->serial &&
           head->to == awaited->member->rank &&
           memcmp(&head->address, &awaited->address, sizeof head->address) == 0;
}

static void on_packet(struct packet *packet)
{
    const struct letter_head *head = packet->head;
    struct awaited_letter *awaited = is_awaited(awaited_by_thread, head) ? awaited_by_thread : NULL;
    if (awaited != NULL && awaited->has_room && awaited->size == packet->body_size) {
        packet_take_body(packet, awaited->into);
        awaited->has_come = true;
        return;
    }
    struct letter *letter = letter_create(packet->body_size);
    if (letter != NULL) {
        letter->address = head->address;
        packet_take_body(packet, letter->bytes);
    }
    if (awaited != NULL && letter != NULL) {
        awaited->letter = letter;
        awaited->has_come = true;
        return;
    }
    process_lock(&inbox_lock);
    route(packet->from, head, letter);
    process_unlock(&inbox_lock);
}

/* Teams take turns, so a letter that is not for the open one is for one that has ended. */
static void empty_early(struct claim_inbox *inbox)
{
    for (struct early_letter *next; inbox->early != NULL; inbox->early = next) {
        struct early_letter *early = inbox->early;
        next = early->next;
        if (inbox->team != NULL && early->head.serial == inbox->serial)
            accept(inbox, &early->head, early->letter);
        else
            free(early->letter);
        free(early);
    }
}

void delivery_open(struct claim_inbox *inbox, struct team *team)
{
    process_lock(&inbox_lock);
    if (atomic_load(&inbox->answer.is_taken))
        memset(&inbox->answer, 0, sizeof inbox->answer);
    inbox->has_opened = true;
    inbox->serial = team->across->serial;
    inbox->run = atomic_load(&team->members[team->root].runs);
    inbox->team = team;
    empty_early(inbox);
    if (inbox->has_lost_early && inbox->lost_serial == inbox->serial)
        team_fail(team, CLAIM_NO_MEMORY, NO_MEMORY);
    inbox->has_lost_early = false;
    process_unlock(&inbox_lock);
}

void delivery_close(struct claim_inbox *inbox)
{
    claim_status status = CLAIM_OK;
    const char *why = NULL;
    process_lock(&inbox_lock);
    if (team_has_failure(&inbox->team->failure))
        team_failure_peek_cause(&inbox->team->failure, &status, &why);
    if (status != CLAIM_OK)
        first_failure_keep(&inbox->answer, status, why);
    inbox->team = NULL;
    process_unlock(&inbox_lock);
}

void delivery_forget(struct claim_inbox *inbox)
{
    process_lock(&inbox_lock);
    empty_early(inbox);
    inbox->has_opened = inbox->has_lost_early = false;
    process_unlock(&inbox_lock);
}

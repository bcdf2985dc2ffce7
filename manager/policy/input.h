/* What the policy is asked, and what it answers. policy.h defines share and target. */
#pragma once

#include "constraints/normal_form.h"
#include "manager/policy/tile_table.h"

struct policy_process {
    unsigned user;                  /* an index into policy_input.user_caps */
    unsigned quota;                 /* most cores for all its claims together, or CLAIM_ALL */
    const core_word *allowed;       /* NULL for every core */
    const struct tile_table *tiles; /* NULL for the machine's */
};

enum policy_role {
    /* Keeps what it holds, and that is its share: in mid-change, stopped, or left from the last
     * manager. It needs no demands; with them, its memory stays booked. */
    POLICY_FIXED,
    /* Holds cores and is not asking. If its alternative is plain, its target is what it holds.
     * If not, it may gain and lose cores inside kept_tiles, which must be all its tiles.
     * A background claim that gets none there may have guest cores, on other tiles. */
    POLICY_HOLDING,
    /* Invades, reinvades or waits in line. If it is refused, its target is what it holds. */
    POLICY_ASKING,
};

enum { POLICY_MOST_LOSSES = 8 };

struct policy_claim {
    unsigned process; /* an index into policy_input.processes */
    enum policy_role role;
    const struct demand *demands; /* the alternatives, best first */
    unsigned demand_count;
    unsigned alternative; /* the one in force, if it holds cores on these terms */
    /* Its outcomes with is_loss, since anything changed but who holds what and who asks again. */
    unsigned losses;

    const unsigned *held; /* rising; no core is held twice. With offered cores, not recalled. */
    const unsigned *kept_tiles; /* each keeps a core, even above the maximum, unless background */
    unsigned held_count, kept_count;
    unsigned favorite_core; /* given up last; UINT_MAX for none */
    /* Most cores it has use for, or CLAIM_ALL. It cuts only a background holder's minimum. */
    unsigned usable_cores;

    /* While asking. Minimums are met in rising order of turn, and then of index. */
    uint64_t turn;
    uint64_t held_memory; /* booked for each held core, which a refusal leaves so */
    bool saves_up;      /* if it has to wait, later turns and growing plain claims leave it cores */
    bool only_saves;    /* is always left waiting, as it does not want its cores yet */
    bool with_next;     /* granted together with the next claim or not at all; give both one turn */
    bool ignores_teams; /* policy_input.team_cores are open to it */
};

/* Threads that hold no cores, and run somewhere on these. */
struct policy_load {
    const core_word *cores;
    unsigned threads;
};

struct policy_input {
    const struct policy_claim *claims;
    const struct policy_process *processes;
    const unsigned *user_caps; /* most cores for each user, or CLAIM_ALL */
    unsigned claim_count, process_count, user_count;
    const core_word *withheld;   /* out of the pool; NULL for none */
    const core_word *busy;       /* something else runs there, so taken last; NULL for none */
    const core_word *team_cores; /* plain claims wait for these, and hold none; NULL for none */
    /* Elastic claims leave each a logical CPU for a thread, down to their minimums, and so do
     * background claims. Earlier ones choose first. */
    const struct policy_load *loads;
    unsigned load_count;
    const uint64_t *booked; /* by node: memory that no claim here stands for; NULL for none */
};

enum policy_verdict {
    POLICY_GRANTED, /* always, for a claim that is not asking */
    POLICY_NOT_NOW,
    POLICY_NEVER, /* not even with the machine to itself */
};

/* What stands between a refused claim and its minimum. */
enum policy_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_MACHINE, /* the pool has too few cores */
    OBSTACLE_MASK,
    OBSTACLE_KIND,
    OBSTACLE_QUOTA,
    OBSTACLE_USER_CAP,
    OBSTACLE_PLACES,
    OBSTACLE_MEMORY,
    OBSTACLE_HOLDERS, /* other claims hold the cores, or are ahead in line */
    OBSTACLE_PARTNER, /* a claim asked for together with it was refused */
};

struct policy_outcome {
    enum policy_verdict verdict;
    enum policy_obstacle obstacle;
    unsigned available;    /* if refused: how many cores the obstacle leaves it */
    unsigned alternative;  /* granted; if refused, the one that the obstacle is about */
    const unsigned *cores; /* the target, rising */
    unsigned core_count;
    unsigned share;  /* for a refused claim, 0 unless it is met once the holders have reinvaded */
    bool should_ask; /* holding: a reinvade may change its cores or its alternative */
    bool is_guest;   /* background: its places have no core for it, so its target is elsewhere */
    bool is_loss;    /* it gives up a core that it holds, or its alternative */
};

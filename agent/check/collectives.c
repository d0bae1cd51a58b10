/* Works out what a rank gives to each peer of a collective, and takes from it. */
#include "agent/check/collectives.h"

#include "agent/check/comms.h"
#include "agent/check/memory.h"
#include "agent/check/requests.h"
#include "agent/check/sites.h"
#include "agent/check/types.h"
#include "base/map.h"
#include "base/text.h"

#include <strings.h>

enum {
    SENDS_EACH = 1, /* the buffer has a block for each peer */
    RECEIVES_EACH = 2,
    SCATTERS_SUM = 4, /* the counts of the receive side describe the send buffer */
    SKIPS_FIRST = 8,  /* rank 0 gets nothing */
};

/* A name stands for all that start so, and the first that fits counts. */
static const struct form {
    const char *name;
    enum check_pattern pattern;
    unsigned traits;
} forms[] = {
    {"barrier", CHECK_NO_DATA, 0},
    {"neighbor", CHECK_NEIGHBOURS, 0},
    {"bcast", CHECK_FROM_ROOT, 0},
    {"gather", CHECK_TO_ROOT, RECEIVES_EACH},
    {"scatter", CHECK_FROM_ROOT, SENDS_EACH},
    {"allgather", CHECK_TO_ALL, RECEIVES_EACH},
    {"alltoall", CHECK_TO_ALL, SENDS_EACH | RECEIVES_EACH},
    {"reduce_scatter", CHECK_TO_ALL, SENDS_EACH | SCATTERS_SUM},
    {"reduce", CHECK_TO_ROOT, 0},
    {"allreduce", CHECK_TO_ALL, 0},
    {"scan", CHECK_TO_ALL, 0},
    {"exscan", CHECK_TO_ALL, SKIPS_FIRST},
};

static struct map reductions; /* from the program's handles to the sites of their functions */

struct side {
    bool used;
    intptr_t start;
    int count;
    MPI_Datatype type;
    const int *counts;
    const int *offsets;
    const MPI_Datatype *types;
};

/* Reductions and MPI_Bcast have one count and type for both sides. */
static struct side side_of(const struct checked *call, enum meaning first)
{
    bool own = call->function->places[first + 2] || call->function->places[first + 5];

    return (struct side){
        .used = true,
        .start = call_argument(call, HAS(call, BUFFER) ? ARG_BUFFER : first),
        .count = ARG_AT(call, int, own ? first + 1 : ARG_COUNT),
        .type = ARG_AT(call, MPI_Datatype, own ? first + 2 : ARG_TYPE),
        .counts = ARG_AT(call, const int *, first + 3),
        .offsets = ARG_AT(call, const int *, first + 4),
        .types = ARG_AT(call, const MPI_Datatype *, first + 5),
    };
}

static int count_of(const struct side *side, int peer)
{
    return side->counts ? side->counts[peer] : side->count;
}

static const struct type *type_of(const struct side *side, int peer)
{
    if (side->types && count_of(side, peer) <= 0)
        return NULL;
    return type_describe(side->types ? side->types[peer] : side->type);
}

static struct side own_block(struct side side, int rank)
{
    side.count = count_of(&side, rank);
    side.counts = NULL;
    return side;
}

static void add_memory(struct region *region, const struct side *side, int blocks)
{
    int64_t next = 0;

    for (int i = 0; side->used && i < blocks; i++) {
        const struct type *type = type_of(side, i);
        int64_t offset = side->offsets ? side->offsets[i] : next;

        if (type)
            type_add_buffer(region, type, side->start + offset * (side->types ? 1 : type->extent),
                            count_of(side, i));
        next += count_of(side, i);
    }
}

static int blocks_of(const struct side *side, int peers)
{
    if (!side->used)
        return 0;
    return side->counts ? peers : 1;
}

/* A type writes its record when it is first described, which must come before the call's. */
static void describe_blocks(const struct side *side, int peers)
{
    for (int i = 0; i < blocks_of(side, side->types ? peers : 1); i++)
        type_of(side, i);
}

static void put_blocks(const struct side *side, int peers)
{
    JOURNAL_PUT(blocks_of(side, peers));
    for (int i = 0; i < blocks_of(side, peers); i++)
        JOURNAL_PUT(count_of(side, i), type_id(side->types ? side->types[i] : side->type));
}

struct plan {
    struct side send;
    struct side receive;
};

static struct plan plan_of(const struct checked *call, const struct form *form, struct comm comm)
{
    int root = ARG(call, int, ROOT);
    bool is_root = comm.inter ? root == MPI_ROOT : root == comm.rank, is_leaf = root >= 0;
    struct plan plan = {side_of(call, ARG_FROM), side_of(call, ARG_TO)};

    if (form->pattern == CHECK_NO_DATA || form->pattern == CHECK_NEIGHBOURS)
        return (struct plan){0};
    if (form->pattern != CHECK_TO_ALL) {
        plan.send.used = form->pattern == CHECK_TO_ROOT ? is_leaf : is_root;
        plan.receive.used = form->pattern == CHECK_TO_ROOT ? is_root : is_leaf;
    }
    if ((HAS(call, BUFFER) && is_root) || ARG(call, void *, TO) == MPI_IN_PLACE)
        plan.receive.used = false;
    if (form->traits & SCATTERS_SUM) {
        plan.send = plan.receive;
        plan.send.start = call_argument(call, ARG_FROM);
        plan.receive = own_block(plan.receive, comm.rank);
    }
    return plan;
}

static void plan_memory(struct checked *call, const struct form *form, struct comm comm,
                        const struct plan *plan)
{
    int sent = form->traits & SCATTERS_SUM ? comm.size : comm.peers;

    if (!memory_matters(call, plan->send.used && plan->receive.used))
        return;
    if (ARG(call, void *, FROM) != MPI_IN_PLACE)
        add_memory(&call->memory.reads, &plan->send, form->traits & SENDS_EACH ? sent : 1);
    if (!(form->traits & SKIPS_FIRST) || comm.rank > 0)
        add_memory(&call->memory.writes, &plan->receive,
                   form->traits & RECEIVES_EACH ? comm.peers : 1);
}

/* From here on the plan says what is sent, and no longer where it lies. */
static void plan_transfer(const struct checked *call, const struct form *form, struct comm comm,
                          struct plan *plan)
{
    if (form->traits & SCATTERS_SUM && comm.inter)
        *plan = (struct plan){0};
    if (ARG(call, void *, FROM) != MPI_IN_PLACE || !(form->traits & RECEIVES_EACH))
        return;
    plan->send = form->traits & SENDS_EACH ? plan->receive : own_block(plan->receive, comm.rank);
}

static void before_collective(struct checked *call)
{
    const struct form *form = &forms[call->function->variant];
    struct comm comm = comm_find(ARG(call, MPI_Comm, COMM));
    int64_t root = HAS(call, ROOT) ? check_rank(ARG(call, int, ROOT)) : CHECK_ANY;
    struct plan plan;
    int64_t operation;

    if (!comm.id) {
        request_other_before(call);
        return;
    }
    plan = plan_of(call, form, comm);
    plan_memory(call, form, comm, &plan);
    plan_transfer(call, form, comm, &plan);
    describe_blocks(&plan.send, comm.peers);
    describe_blocks(&plan.receive, comm.peers);
    memory_check(&call->memory, call_note(call));
    call->message.step = CHECK_COLLECTIVE;
    call_record(call);
    operation = call_start_step(call, CHECK_COLLECTIVE, comm.id);
    JOURNAL_PUT(form->pattern, root,
                HAS(call, OP) && root != CHECK_NULL ? reduction_id(ARG(call, MPI_Op, OP)) : 0);
    put_blocks(&plan.send, comm.peers);
    put_blocks(&plan.receive, comm.peers);
    if (!HAS(call, REQUEST)) {
        call_wait_step(call, CHECK_WAIT_ALL);
        JOURNAL_PUT(operation);
    }
    journal_commit();
}

static void after_collective(struct checked *call)
{
    if (call->result != MPI_SUCCESS)
        return;
    if (comm_is_made_by(call->function))
        comm_made(call);
    if (HAS(call, REQUEST))
        request_made(call, false);
}

int64_t reduction_id(MPI_Op op)
{
#define REDUCTION_HANDLE(name) MPI_##name,
    const MPI_Op predefined[] = {CHECK_REDUCTIONS(REDUCTION_HANDLE)};
    const uint32_t *site;

    for (size_t i = 0; i < COUNT_OF(predefined); i++) {
        if (op == predefined[i])
            return (int64_t)i + 1;
    }
    site = map_get(&reductions, HANDLE_KEY(op));
    return site ? -(int64_t)*site : 0;
}

static void after_op_create(struct checked *call)
{
    uint32_t *site = call->result == MPI_SUCCESS ? malloc(sizeof(*site)) : NULL;
    uint64_t key;

    if (!site)
        return;
    *site = site_of_function(ARG(call, const void *, FUNCTION));
    key = HANDLE_KEY(*ARG(call, MPI_Op *, MADE));
    free(map_remove(&reductions, key));
    if (map_put(&reductions, key, site) < 0)
        free(site);
}

const struct rules *collective_rules(struct function *function)
{
    static const struct rules collective = {.before = before_collective, .after = after_collective};
    static const struct rules of_group = {.before = request_other_before,
                                          .after = after_collective};
    static const struct rules op_create = {.after = after_op_create, .local = true};
    const char *name = function->name + strlen(function->places[ARG_REQUEST] ? "MPI_I" : "MPI_");

    if (function_is(function, "Op_create"))
        return &op_create;
    if (function_is(function, "Comm_create_group") || function_is(function, "Comm_join"))
        return &of_group;
    if (!function->places[ARG_COMM])
        return NULL;
    /* These are barriers, as far as their order goes. */
    if (function->places[ARG_MADE])
        return &collective;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (strncasecmp(name, forms[i].name, strlen(forms[i].name)) == 0) {
            function->variant = (int)i;
            return &collective;
        }
    }
    return NULL;
}

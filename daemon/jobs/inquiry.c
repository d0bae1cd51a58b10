/* The only code that reads environments and command lines. */
#include "daemon/jobs/inquiry.h"

#include "daemon/sources/procfile.h"
#include "wire/live.h"

#include <fcntl.h>

/* Environments hold secrets. */
static void wipe(struct buf *text)
{
    if (text->data)
        explicit_bzero(text->data, text->capacity);
    buf_free(text);
}

/* The file's text, which is empty if it cannot be read. */
static const char *load(struct buf *text, pid_t pid, const char *name)
{
    if (procfile_load(AT_FDCWD, text, "/proc/%d/%s", pid, name) == 0)
        return (const char *)text->data;
    text->size = 0;
    return "";
}

static void read_id(struct identity *identity, pid_t launcher, const char *flag)
{
    AUTO(wipe) struct buf text = {0};
    const char *words = load(&text, launcher, "cmdline");
    const char *rest = environment_find((struct environment){words, text.size}, flag);

    if (rest && !*rest)
        text_copy(identity->id, sizeof(identity->id), rest + 1);
}

/*
 * Whether it is Slurm's TaskProlog or TaskEpilog, which have a task's variables. A task may have
 * their context too. But only the prolog is a child of the slurmstepd that is to become the task,
 * and the epilog is in no task's cgroup.
 */
static bool is_task_script(const struct inquiry *inquiry, struct environment environment)
{
    const char *context = environment_text(environment, "SLURM_SCRIPT_CONTEXT=");

    if (inquiry->question.family != FAMILY_SLURM)
        return false;
    if (inquiry->question.outer == FAMILY_SLURM)
        return text_equal(context, "prolog_task");
    return text_equal(context, "epilog_task") && inquiry->allocation.task < 0;
}

static void read_environment(struct inquiry *inquiry)
{
    const struct question *question = &inquiry->question;
    AUTO(wipe) struct buf text = {0};
    int r = procfile_load(AT_FDCWD, &text, "/proc/%d/environ", question->pid);
    struct environment environment = {(const char *)text.data, r < 0 ? 0 : text.size};
    const char *id_flag = NULL;

    inquiry->looked = true;
    inquiry->ask_again = r == 0 && text.size == 0;
    inquiry->pmu_off = text_equal(environment_text(environment, "RANKMON_PMU="), "off");
    inquiry->has_token =
        question->token[0] &&
        text_equal(environment_text(environment, LIVE_JOB_VARIABLE "="), question->token);
    if (question->only_wishes)
        return;
    grant_from_environment(&inquiry->grant, environment);
    if (!question->in_job)
        allocation_add_environment(&inquiry->allocation, question->family, environment);
    if (is_task_script(inquiry, environment))
        return;
    inquiry->is_rank =
        launcher_identify(question->family, environment, &inquiry->identity, &id_flag) ||
        allocation_identify(&inquiry->allocation, question->family, environment,
                            &inquiry->identity);
    if (id_flag)
        read_id(&inquiry->identity, question->parent, id_flag);
}

static void read_limits(struct inquiry *inquiry)
{
    AUTO(buf_free) struct buf text = {0};
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);

    grant_from_cgroups(&inquiry->grant, root, load(&text, inquiry->question.pid, "cgroup"));
}

static void inquire(struct errand *errand)
{
    struct inquiry *inquiry = (struct inquiry *)errand;
    const struct question *question = &inquiry->question;
    struct allocation *allocation = &inquiry->allocation;
    AUTO(wipe) struct buf text = {0};
    uint64_t uid;

    allocation_from_cgroups(allocation,
                            question->in_job ? "" : load(&text, question->pid, "cgroup"));
    if (!question->in_job && !allocation->scheduler && !family_starts(question->family))
        return;
    if (question->family == FAMILY_SLURM)
        allocation_add_title(allocation, load(&text, question->parent, "cmdline"));
    read_environment(inquiry);
    if (question->is_command || inquiry->is_rank || allocation->job.id[0])
        read_limits(inquiry);

    if (!allocation->job.id[0] && !inquiry->is_rank && !inquiry->has_token)
        return;
    /* The real id, which a set-user-id program does not change. */
    if (scan_keyed(load(&text, question->pid, "status"), "Uid:", &uid)) {
        allocation->job.uid = inquiry->identity.uid = (uint32_t)uid;
    } else {
        allocation->job.id[0] = '\0';
        inquiry->is_rank = inquiry->has_token = false;
    }
}

static void inquiry_destroy(struct errand *errand)
{
    free(errand);
}

struct inquiry *inquiry_new(struct question question)
{
    struct inquiry *inquiry = malloc(sizeof(*inquiry));

    if (inquiry)
        *inquiry = (struct inquiry){.errand = {.run = inquire, .destroy = inquiry_destroy},
                                    .question = question};
    return inquiry;
}

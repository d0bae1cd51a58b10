/* Describes, checks and serves a run folder. */
#include "cli/run-folder.h"

#include "base/buf.h"
#include "base/fs.h"
#include "base/thresholds.h"

int run_folder_describe(const char *folder, json_t *manifest, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" RUN_MANIFEST, folder);
    AUTO_FREE char *json = NULL;
    AUTO_FREE char *text = NULL;

    if (json_object_set_new(manifest, "format", json_integer(RUN_FOLDER_FORMAT)) == 0)
        json = json_dumps(manifest, (JSON_STYLE & ~JSON_COMPACT) | JSON_INDENT(2));
    text = json ? text_format("%s\n", json) : NULL;
    if (!path || !text)
        return error_memory(err);
    return fs_replace_file(path, text, strlen(text), err);
}

int run_folder_read(const char *folder, json_t **read, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" RUN_MANIFEST, folder);
    AUTO(fclose_p) FILE *file = path ? fopen(path, "re") : NULL;
    AUTO_JSON json_t *manifest = NULL;
    double format;

    if (!file && (errno == ENOENT || errno == ENOTDIR))
        return error_set(err, errno, "%s %s; give a folder that 'rankmon run' made", folder,
                         access(folder, F_OK) < 0 ? "does not exist" : "is not a run folder");
    if (!file)
        return error_system(err, errno, "cannot read the run folder %s", folder);
    manifest = json_loadf(file, 0, NULL);
    format = json_number_at(manifest, "format");
    if (isnan(format))
        return error_set(err, EBADMSG, "%s is damaged; restore it from a copy", path);
    if (format != RUN_FOLDER_FORMAT)
        return error_set(err, EPROTONOSUPPORT,
                         "%s has format %g and this version reads format %d; upgrade rankmon",
                         folder, format, RUN_FOLDER_FORMAT);
    *read = TAKE(manifest);
    return 0;
}

/* The caller's, then the run's. A configuration that is wrong must not keep a folder shut. */
static void list_thresholds(const json_t *manifest, struct buf *list)
{
    AUTO(config_free) struct config config = {0};

    if (config_load(NULL, &config, &(struct error){0}) == 0)
        thresholds_list(&config, list);
    buf_printf(list, "%s,", json_text_at(manifest, "thresholds"));
}

int run_folder_serve(const char *folder, int http, struct service *collector, struct error *err)
{
    AUTO_FREE char *store = text_format("%s/" RUN_STORE, folder);
    AUTO_JSON json_t *manifest = NULL;
    AUTO(buf_free) struct buf thresholds = {0};
    int r = store ? run_folder_read(folder, &manifest, err) : error_memory(err);

    if (r == 0)
        r = run_folder_recover(folder, err);
    if (r < 0)
        return r;
    if (access(store, F_OK) < 0)
        return error_set(err, ENOENT,
                         "%s has no samples, because its run could not take or store them; see "
                         "that run's warnings, or use 'rankmon finish %s'",
                         folder, folder);
    list_thresholds(manifest, &thresholds);
    if (thresholds.failed)
        return error_memory(err);
    return service_start(collector, "rankmon-collector",
                         (const char *const[]){"--read-only", "--data", store, "--thresholds",
                                               (const char *)thresholds.data, NULL},
                         http, err);
}

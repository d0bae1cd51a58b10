/* Rows of the table of configuration keys. */
#if defined PART_CONFIG_ENUM /* CONFIG_SECTION_NAME, */
CONFIG_DAEMON_COLLECTOR_ORDER, CONFIG_COLLECTOR_ENGINE, CONFIG_COLLECTOR_ENGINE_READ,
    CONFIG_COLLECTOR_ENGINE_CREDENTIALS, CONFIG_COLLECTOR_ENGINE_DELAY,
    CONFIG_COLLECTOR_REMOTE_WRITE, CONFIG_COLLECTOR_REMOTE_WRITE_CREDENTIALS,
    CONFIG_COLLECTOR_WRITE_PERIOD,
#elif defined PART_CONFIG_CHECKS /* static int x_check(const char *text, struct error *err) */
static int collector_order_check(const char *text, struct error *err)
{
    if (text_equal(text, "listed") || text_equal(text, "spread"))
        return 0;
    return error_set(err, EINVAL, "'%.100s' is no order; write listed or spread", text);
}

/* It is shown in /health, so it may hold no password. */
static int service_url_check(const char *text, struct error *err)
{
    const char *rest = text_after(text, "http://") ?: text_after(text, "https://");

    if (rest && strcspn(rest, "@") < strcspn(rest, "/"))
        return error_set(err, EINVAL, "the URL holds a user; name a file of credentials instead");
    if (!rest || strcspn(rest, "/") == 0 || strpbrk(rest, " \t"))
        return error_set(err, EINVAL, "'%.100s' is no URL; write http://HOST:PORT/PATH", text);
    return 0;
}

static int engine_pause_check(const char *text, struct error *err)
{
    int64_t pause;
    int r = duration_parse(text, &pause, err);

    if (r == 0 && pause > RELAY_PERIOD_MOST)
        return error_set(err, ERANGE, "'%s' is too long; give at most %ds", text,
                         (int)(RELAY_PERIOD_MOST / SEC));
    return r;
}
#elif defined PART_CONFIG_KEYS   /* [CONFIG_SECTION_NAME] = {"section", "name", check}, */
[CONFIG_DAEMON_COLLECTOR_ORDER] = {"daemon", "collector_order", collector_order_check},
    [CONFIG_COLLECTOR_ENGINE] = {"collector", "engine", service_url_check},
    [CONFIG_COLLECTOR_ENGINE_READ] = {"collector", "engine_read", service_url_check},
    [CONFIG_COLLECTOR_ENGINE_CREDENTIALS] = {"collector", "engine_credentials", NULL},
    [CONFIG_COLLECTOR_ENGINE_DELAY] = {"collector", "engine_delay", engine_pause_check},
    [CONFIG_COLLECTOR_REMOTE_WRITE] = {"collector", "remote_write", service_url_check},
    [CONFIG_COLLECTOR_REMOTE_WRITE_CREDENTIALS] = {"collector", "remote_write_credentials", NULL},
    [CONFIG_COLLECTOR_WRITE_PERIOD] = {"collector", "write_period", engine_pause_check},
#endif

/*
 * Stands in for NVIDIA's libnvidia-ml.so.1. It declares the interface by itself, as nvml.h does,
 * so that it checks the daemon's declarations. It answers from the file that STAND_IN_GPUS names:
 *
 *     init RESULT
 *     gpu INDEX USE BYTES MILLIWATTS      a negative value is an error's code
 *     process INDEX PID BYTES USE         a negative use: the GPU has no samples of processes
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROWS_MAX 300
#define FIELDS 4
#define SUCCESS 0
#define UNINITIALIZED 1
#define NOT_SUPPORTED 3
#define NOT_FOUND 6
#define INSUFFICIENT_SIZE 7

typedef struct {
    unsigned int gpu, memory;
} nvmlUtilization_t;

typedef struct {
    unsigned long long total, free, used;
} nvmlMemory_t;

typedef struct {
    unsigned int pid;
    unsigned long long usedGpuMemory;
} nvmlProcessInfo_v1_t;

typedef struct {
    unsigned int pid;
    unsigned long long timeStamp;
    unsigned int smUtil, memUtil, encUtil, decUtil;
} nvmlProcessUtilizationSample_t;

typedef const int *nvmlDevice_t;

int nvmlInit_v2(void);
int nvmlShutdown(void);
const char *nvmlErrorString(int result);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device);
int nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *use);
int nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory);
int nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power);
int nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                         nvmlProcessInfo_v1_t *infos);
int nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples,
                                    unsigned *count, unsigned long long since);

static const int handles[ROWS_MAX];
static int starts;

struct rows {
    unsigned count;
    long long fields[ROWS_MAX][FIELDS];
};

/* The lines of that kind; with a device, only its own. */
static struct rows rows_of(const char *kind, nvmlDevice_t device)
{
    const char *path = getenv("STAND_IN_GPUS");
    FILE *file = path ? fopen(path, "re") : NULL;
    struct rows rows = {0};
    char line[256];

    while (file && rows.count < ROWS_MAX && fgets(line, sizeof(line), file)) {
        char *at = line + strlen(kind);

        if (strncmp(line, kind, strlen(kind)) != 0)
            continue;
        for (int i = 0; i < FIELDS; i++)
            rows.fields[rows.count][i] = strtoll(at, &at, 10);
        rows.count += !device || rows.fields[rows.count][0] == device - handles;
    }
    if (file)
        fclose(file);
    return rows;
}

static int result_of(long long value)
{
    return value < 0 ? (int)-value : SUCCESS;
}

int nvmlInit_v2(void)
{
    int result = (int)rows_of("init", NULL).fields[0][0];

    starts += result == SUCCESS;
    return result;
}

int nvmlShutdown(void)
{
    starts--;
    return SUCCESS;
}

const char *nvmlErrorString(int result)
{
    static char text[32];

    snprintf(text, sizeof(text), "error %d", result);
    return text;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = rows_of("gpu", NULL).count;
    return starts > 0 ? SUCCESS : UNINITIALIZED;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = &handles[index];
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *use)
{
    long long value = rows_of("gpu", device).fields[0][1];

    *use = (nvmlUtilization_t){.gpu = (unsigned)value, .memory = 1};
    return result_of(value);
}

int nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    long long value = rows_of("gpu", device).fields[0][2];

    *memory = (nvmlMemory_t){.total = 1, .free = 2, .used = (unsigned long long)value};
    return result_of(value);
}

int nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    long long value = rows_of("gpu", device).fields[0][3];

    *power = (unsigned)value;
    return result_of(value);
}

int nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                         nvmlProcessInfo_v1_t *infos)
{
    struct rows rows = rows_of("process", device);
    unsigned room = *count;

    *count = rows.count;
    for (unsigned i = 0; i < rows.count && i < room; i++)
        infos[i] = (nvmlProcessInfo_v1_t){(unsigned)rows.fields[i][1],
                                          (unsigned long long)rows.fields[i][2]};
    return room < rows.count ? INSUFFICIENT_SIZE : SUCCESS;
}

int nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples,
                                    unsigned *count, unsigned long long since)
{
    struct rows rows = rows_of("process", device);

    if (*count < rows.count)
        return INSUFFICIENT_SIZE;
    *count = 0;
    for (unsigned i = 0; i < rows.count; i++) {
        if (rows.fields[i][3] < 0)
            return NOT_SUPPORTED;
        if (rows.fields[i][3] > 0)
            samples[(*count)++] = (nvmlProcessUtilizationSample_t){
                (unsigned)rows.fields[i][1], since + 1, (unsigned)rows.fields[i][3], 1, 2, 3};
    }
    return *count ? SUCCESS : NOT_FOUND;
}

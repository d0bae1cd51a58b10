/* Pressure, paging, TCP, interrupts, NUMA, frequency, energy and the daemon's own tracks. */
#include "base/text.h"
#include "tests/unit/rig.h"
#include "tests/unit/unit.h"

#define CPUS "sys/devices/system/cpu"
#define ZONES "sys/class/powercap"

static void step(struct rig *rig, const char *source, const char *path, const char *text)
{
    rig_write(rig, path, "%s", text);
    rig_step(rig, source);
}

static void what_the_node_lacks_is_off_with_a_reason(void **state)
{
    static const char *const reasons[][2] = {{"pressure", "psi=1"},
                                             {"paging", "vmstat"},
                                             {"tcp", "snmp"},
                                             {"interrupts", "hidden"},
                                             {"numa", "no NUMA node"},
                                             {"frequency", "cpufreq"},
                                             {"energy", "no RAPL zone"},
                                             {"infiniband", "lists no port"},
                                             {"fs", "no NFS or Lustre"}};
    struct rig *rig = *state;

    rig_start(rig, NULL, "pressure,paging,tcp,interrupts,numa,frequency,energy,infiniband,fs");
    rig_tick(rig);
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        assert_state(reasons[i][0], OFF, reasons[i][1]);
    assert_int_equal(rig_count(rig, RECORD_COLUMN), 0);
}

static void pressure_is_found_by_name(void **state)
{
    struct rig *rig = *state;

    rig_write(rig, "proc/pressure/cpu", "some avg10=0.00 total=7\n");
    rig_write(rig, "proc/pressure/memory", "some total=0\nfull total=0\n");
    step(rig, "pressure", "proc/pressure/io", "some avg10=1.00 total=100\nfull total=50\n");
    step(rig, NULL, "proc/pressure/io", "full total=90 new=1\nsome avg10=1.00 total=350\n");
    assert_rise(PRESSURE_IO, "", 250);
    assert_rise(PRESSURE_IO_FULL, "", 40);
    step(rig, NULL, "proc/pressure/io", "some avg10=1.00\nfull total=95\n");
    assert_state("pressure", FAILING, "/proc/pressure/io");
    assert_value(PRESSURE_IO, "", GAP);
    assert_rise(PRESSURE_IO_FULL, "", 5);
    assert_rise(PRESSURE_CPU, "", 0);
}

static void paging_sums_zones_and_swap_is_in_bytes(void **state)
{
    struct rig *rig = *state;

    rig_write(rig, "proc/swaps",
              "Filename Type Size Used Priority\n/a\\040b file\t\t900\t\t30\t-2\n"
              "/dev/sda2 partition\t900\t12\t-3\n");
    step(
        rig, "paging", "proc/vmstat",
        "allocstall_dma 1\nallocstall_normal 1\npgfault 5000\npgmajfault 5\npswpin 1\npswpout 1\n");
    step(rig, NULL, "proc/vmstat",
         "pswpout 4\npgfault_new 9\npgfault 5100\npgmajfault N/A\npswpin 1\nallocstall_dma 3\n"
         "allocstall_normal 6\n");
    assert_rise(PAGE_FAULTS, "", 100);
    assert_rise(PAGE_STALLS, "", 7);
    assert_rise(SWAP_OUT, "", 3 * sysconf(_SC_PAGESIZE));
    assert_rise(PAGING_TIME, "", SEC / USEC);
    assert_value(SWAP_USED, "", 42 * KIB);
    assert_value(PAGE_FAULTS_MAJOR, "", GAP);
    assert_value(OOM_KILLS, "", GAP);

    /* The sum over CPUs dips while one goes offline. */
    step(rig, NULL, "proc/vmstat", "pgfault 5090\n");
    assert_rise(PAGE_FAULTS, "", 0);
    step(rig, NULL, "proc/vmstat", "pgfault 5101\n");
    assert_rise(PAGE_FAULTS, "", 1);
}

static void tcp_fields_are_found_by_name(void **state)
{
    struct rig *rig = *state;

    step(rig, "tcp", "proc/net/snmp",
         "Ip: OutSegs\nIp: 1\nTcp: MaxConn OutSegs RetransSegs\nTcp: -1 100 7\n");
    step(rig, NULL, "proc/net/snmp",
         "Tcp: MaxConn RetransSegsNew RetransSegs OutSegs\nTcp: -1 99 10 160\n");
    assert_rise(TCP_SEGMENTS, "", 60);
    assert_rise(TCP_RETRANSMITS, "", 3);
    step(rig, NULL, "proc/net/snmp", "Tcp: OutSegs RetransSegs\nTcp: 170\n11\n");
    assert_state("tcp", FAILING, "RetransSegs");
    assert_value(TCP_RETRANSMITS, "", GAP);
}

static void interrupts(struct rig *rig, const char *text)
{
    step(rig, "interrupts", "proc/interrupts", text);
}

static void interrupts_follow_cpu_numbers_and_unwrap(void **state)
{
    struct rig *rig = *state;

    interrupts(rig, "  CPU0 CPU5\n 24: 4294967290 10 IO-APIC 5-edge\nLOC: 100 100 Local\nERR: 0\n");
    interrupts(rig, "  CPU0 CPU5\n 24: 4 11 IO-APIC 5-edge\nLOC: 350 200 Local\nERR: 9\n");
    assert_rise(INTERRUPTS, "cpu0", 260);
    assert_rise(INTERRUPTS, "cpu5", 101);
    assert_rise(INTERRUPTS, "", 361);
    assert_rise(INTERRUPTS_TIME, "cpu5", SEC / USEC);

    interrupts(rig, "  CPU5\n 24: 12 IO-APIC\nLOC: 4294967200 Local\n");
    assert_value(INTERRUPTS, "cpu0", GAP);
    assert_rise(INTERRUPTS, "", 0);
    interrupts(rig, "  CPU0 CPU5\n 24: 900 12 IO-APIC\nLOC: 900 4 Local\n");
    assert_rise(INTERRUPTS, "", 100);
    interrupts(rig, "  CPU0 CPU5\n 24: 900 N/A IO-APIC\nLOC: 900 4 Local\n");
    assert_state("interrupts", FAILING, "lacks the count");
    assert_value(INTERRUPTS, "", GAP);
}

static void an_interrupt_that_comes_with_a_count_is_no_spike(void **state)
{
    struct rig *rig = *state;

    interrupts(rig, "CPU0\nLOC: 100\n");
    interrupts(rig, "CPU0\n30: 50000\nLOC: 200\n");
    assert_value(INTERRUPTS, "", GAP);
    interrupts(rig, "CPU0\n30: 50000\nLOC: 300\n");
    interrupts(rig, "CPU0\n30: 50001\nLOC: 400\n");
    assert_rise(INTERRUPTS, "", 101);
}

/* Its lines are longer than a read, and it is so large that it is read less often. */
static void a_large_table_of_interrupts_is_read_whole(void **state)
{
    const int cpus = 512, lines = 30;
    struct rig *rig = *state;

    for (int count = 1; count <= 2; count++) {
        AUTO(buf_free) struct buf text = {0};

        for (int cpu = 0; cpu < cpus; cpu++)
            buf_printf(&text, " CPU%-7d", cpu);
        for (int i = 0; i < cpus * lines; i++) {
            if (i % cpus == 0)
                buf_printf(&text, "\n%d:", i / cpus);
            buf_printf(&text, " %10d", count);
        }
        buf_printf(&text, "\n");
        interrupts(rig, (const char *)text.data);
    }
    assert_rise(INTERRUPTS_TIME, "", 0);
    rig_tick(rig);
    assert_rise(INTERRUPTS_TIME, "", 2 * SEC / USEC);
    assert_rise(INTERRUPTS, "cpu511", lines);
    assert_rise(INTERRUPTS, "", cpus * lines);
}

static void numa_nodes_keep_their_numbers(void **state)
{
    struct rig *rig = *state;

    rig_write(rig, "sys/devices/system/node/online", "8\n");
    rig_write(rig, "sys/devices/system/node/node8/meminfo",
              "\nNode 8 MemFree:  300 kB\nNode 8 MemTotal: 1000 kB\n");
    step(rig, "numa", "sys/devices/system/node/node8/numastat", "local_node 1\nother_node 5\n");
    step(rig, NULL, "sys/devices/system/node/node8/numastat", "other_node 25\nlocal_node 9\n");
    assert_devices(NUMA_USED, "node8 ");
    assert_value(NUMA_USED, "node8", 700 * KIB);
    assert_value(NUMA_FREE, "node8", 300 * KIB);
    assert_rise(NUMA_REMOTE, "node8", 20);
}

static void frequency_is_the_kernels_own_figure(void **state)
{
    struct rig *rig = *state;

    rig_write(rig, CPUS "/modalias", "cpu:type:x86,ven0000\n");
    rig_write(rig, "proc/sys/kernel/osrelease", "5.19.0\n");
    rig_write(rig, CPUS "/cpufreq/boost", "1\n");
    rig_write(rig, CPUS "/cpu0/cpufreq/cpuinfo_cur_freq", "1\n");
    rig_write(rig, CPUS "/cpu0/cpufreq/scaling_cur_freq", "2000000\n");
    rig_write(rig, CPUS "/cpu3/cpufreq/scaling_cur_freq", "<unknown>\n");
    step(rig, "frequency", CPUS "/cpu9/cpufreq/scaling_cur_freq", "1\n");
    step(rig, NULL, CPUS "/cpu9/cpufreq/scaling_cur_freq", "3000000\n");
    assert_value(CPU_FREQUENCY, "cpu0", 2000000);
    assert_value(CPU_FREQUENCY, "cpu3", GAP);
    assert_value(CPU_FREQUENCY, "", 2500000);
}

static void frequency_is_off_where_it_would_interrupt_cpus(void **state)
{
    struct rig *rig = *state;

    rig_write(rig, CPUS "/modalias", "cpu:type:x86,ven0000\n");
    rig_write(rig, "proc/sys/kernel/osrelease", "5.4.0-99\n");
    step(rig, "frequency", CPUS "/cpu0/cpufreq/scaling_cur_freq", "2000000\n");
    rig_tick(rig);
    assert_state("frequency", OFF, "interrupts a CPU");
    rig->clock.monotonic += SOURCE_REST;
    step(rig, NULL, CPUS "/modalias", "cpu:type:aarch64\n");
    assert_value(CPU_FREQUENCY, "cpu0", 2000000);
}

static void write_zone(struct rig *rig, const char *folder, const char *name, int64_t energy)
{
    const char *files[] = {"name", "max_energy_range_uj", "energy_uj"};
    AUTO_FREE char *number = text_format("%jd", (intmax_t)energy);
    const char *texts[] = {name, "262143328850", energy < 0 ? "N/A" : number};

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = text_format(ZONES "/intel-rapl%s/%s", folder, files[i]);

        rig_write(rig, path, "%s\n", texts[i]);
    }
}

static void each_joule_counts_once(void **state)
{
    static const char *const zones[][2] = {
        {":0", "package-0"}, {":0:0", "core"}, {":0:1", "dram"},        {":a", "package-10"},
        {":a:0", "dram"},    {":b", "psys"},   {"-mmio:0", "package-0"}};
    struct rig *rig = *state;

    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(zones); i++)
            write_zone(rig, zones[i][0], zones[i][1], round << i);
        rig_step(rig, "energy");
    }
    assert_rise(ENERGY, "package-0", 1);
    assert_rise(ENERGY, "package-0/core", 2);
    assert_rise(ENERGY, "package-10/dram", 16);
    assert_rise(ENERGY, "psys", 32);
    assert_rise(ENERGY, "", 1 + 4 + 8 + 16);
}

static void packages(struct rig *rig, int64_t first, int64_t second)
{
    write_zone(rig, ":0", "package-0", first);
    write_zone(rig, ":1", "package-1", second);
    rig_step(rig, "energy");
}

static void one_zone_wraps_and_a_reset_is_no_wrap(void **state)
{
    struct rig *rig = *state;

    packages(rig, 262143328850 - 99, 9000000);
    packages(rig, 400, 9000010);
    assert_rise(ENERGY, "package-0", 500);
    assert_rise(ENERGY, "", 510);
    packages(rig, 399, 5);
    assert_rise(ENERGY, "", 0);
    packages(rig, 401, -1);
    assert_state("energy", FAILING, "intel-rapl:1");
    assert_rise(ENERGY, "package-0", 1);
    assert_value(ENERGY, "", GAP);
    rig->clock.monotonic += ENERGY_SPAN_MAX;
    packages(rig, 500, 500);
    assert_state("energy", OK, "shorter interval");
    assert_value(ENERGY, "package-0", GAP);
}

static void the_daemon_measures_itself(void **state)
{
    struct rig *rig = *state;

    step(rig, "daemon", "proc/self/statm", "900 25 3\n");
    rig->clock.realtime += 3 * MSEC;
    rig->clock.monotonic += 3 * MSEC;
    rig_tick(rig);
    assert_value(DAEMON_RSS, "", 25 * sysconf(_SC_PAGESIZE));
    assert_value(DAEMON_LATE, "", 3000);
    assert_in_range(rig_value(rig, COUNTER_DAEMON_CPU, ""), 1,
                    clock_now(CLOCK_PROCESS_CPUTIME_ID) / USEC);
    /* Ticks that were missed count, and a step of the wall clock does not. */
    rig->clock.monotonic += 2 * SEC;
    rig->clock.realtime += HOUR + 500 * MSEC;
    rig_tick(rig);
    assert_value(DAEMON_LATE, "", 2003000);
}

static void captured_pressure_and_zones_are_read(void **state)
{
    AUTO_FREE char *root = rig_captured("procfs");
    struct rig *rig = *state;

    rig_start(rig, root, "pressure,energy");
    rig_tick(rig);
    assert_state("pressure", OK, "");
    assert_rise(PRESSURE_MEMORY_FULL, "", 0);
    assert_state("energy", OK, "");
    assert_rise(ENERGY, "package-10", 0);
    assert_rise(ENERGY, "package-0/core", 0);
}

static void captured_paging_is_read(void **state)
{
    AUTO_FREE char *root = rig_captured("node_exporter");
    struct rig *rig = *state;

    rig_start(rig, root, "paging");
    rig_tick(rig);
    for (int counter = COUNTER_PAGE_FAULTS; counter <= COUNTER_SWAP_OUT; counter++)
        assert_int_equal(rig_rise(rig, counter, ""), 0);
}

static void physical_ports_tell_their_speeds(void **state)
{
    struct rig *rig = *state;

    rig_write(rig, "sys/class/net/eth0/device/vendor", "0x8086\n");
    rig_write(rig, "sys/class/net/eth0/speed", "1000\n");
    rig_write(rig, "sys/class/net/eth1/device/vendor", "0x8086\n");
    rig_write(rig, "sys/class/net/eth1/speed", "-1\n");
    rig_write(rig, "sys/class/net/veth0/speed", "10000\n");
    rig_write(rig, "sys/class/infiniband/mlx5_0/ports/1/rate", "100 Gb/sec (4X EDR)\n");
    rig_start(rig, NULL, "link");
    rig_tick(rig);
    assert_devices(NET_SPEED, "mlx5_0:1 eth0 ");
    assert_value(NET_SPEED, "eth0", 125000000);
    assert_value(NET_SPEED, "mlx5_0:1", 12500000000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(what_the_node_lacks_is_off_with_a_reason),
        RIG_TEST(pressure_is_found_by_name),
        RIG_TEST(paging_sums_zones_and_swap_is_in_bytes),
        RIG_TEST(tcp_fields_are_found_by_name),
        RIG_TEST(interrupts_follow_cpu_numbers_and_unwrap),
        RIG_TEST(an_interrupt_that_comes_with_a_count_is_no_spike),
        RIG_TEST(a_large_table_of_interrupts_is_read_whole),
        RIG_TEST(numa_nodes_keep_their_numbers),
        RIG_TEST(frequency_is_the_kernels_own_figure),
        RIG_TEST(frequency_is_off_where_it_would_interrupt_cpus),
        RIG_TEST(each_joule_counts_once),
        RIG_TEST(one_zone_wraps_and_a_reset_is_no_wrap),
        RIG_TEST(the_daemon_measures_itself),
        RIG_TEST(captured_pressure_and_zones_are_read),
        RIG_TEST(captured_paging_is_read),
        RIG_TEST(physical_ports_tell_their_speeds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
